// The lists of jobs and of schedules.

import { h, setTitle, show } from "./dom.js";
import { brief, clock, number, span } from "./format.js";
import { Pager, badge, card, empty, heading, jobPath, table, taskMeter } from "./widgets.js";

export const tookMs = (job) => Date.parse(job.ended_at) - Date.parse(job.submitted_at);

export function jobTable(jobs) {
  if (jobs.length === 0) {
    return empty("No jobs yet. Run one, and it shows up here:", "dorami map --range 1..100 -- echo {}");
  }
  return table(
    ["Job.name", "Id.tight.wide", "State.tight", "Tasks.gauge", "Failed.number.wide", "Submitted.number.wide",
      "Took.number.wide", "Note.clip.wide"],
    jobs.map((job) => [job.id,
      h("a", { href: `#/${jobPath(job.id)}` }, job.name || job.id), h("code", null, job.id), badge(job.state),
      h("span.row", null, taskMeter(job.tasks), `${brief(job.tasks.succeeded)}/${brief(job.tasks.total)}`),
      job.tasks.failed > 0 && h("span.bad", null, number(job.tasks.failed)),
      clock(job.submitted_at), job.ended_at && span(tookMs(job)), job.reason]));
}

function scheduleTable(schedules) {
  return table(["Schedule.name", "When.wide", "Next run", "Last run"], schedules.map((one) =>
    [one.name, one.name, [h("code", null, one.cron), ` ${one.tz}`],
      one.paused ? badge("paused") : one.next_at && clock(one.next_at),
      one.last_job && h("a", { href: `#/${jobPath(one.last_job)}` }, clock(one.last_at))]));
}

export function jobsView(session) {
  setTitle("Jobs");
  const pagedCard = (title, path, limit, draw) => {
    const section = card(title);
    const pager = new Pager(() => session.refresh());
    session.poll(1000, async () => {
      const list = await session.get(path, { limit, after: pager.cursor });
      const content = draw(list.items);
      show(section, content ? [heading(title, pager.buttons(list.next)), content] : []);
    });
    return section;
  };
  return [h("h1.unseen", null, "Jobs"), pagedCard("Jobs", "jobs", 50, jobTable),
    pagedCard("Schedules", "schedules", 20, (schedules) => schedules.length > 0 && scheduleTable(schedules))];
}
