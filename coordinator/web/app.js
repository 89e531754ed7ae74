// Signs in, and shows the view that the address names.

import { Session, role, signInWithTicket, signInWithToken, signOut } from "./api.js";
import { clusterView } from "./cluster.js";
import { h, setTitle, show } from "./dom.js";
import { jobView } from "./job.js";
import { jobsView } from "./jobs.js";
import { taskView } from "./task.js";
import { command, empty } from "./widgets.js";

const [top, trouble, view] = ["top", "trouble", "view"].map((id) => document.getElementById(id));
let session;

function showTop(place) {
  const link = (href, name) => h("a", { href, "aria-current": place === name && "page" }, name);
  const leave = () => {
    signOut();
    route();
  };
  show(top,
    h("a.brand", { href: "#/" }, h("img", { src: "ui/icon.svg", alt: "" }), "Dorami"),
    role() && h("nav", null, link("#/", "Cluster"), link("#/jobs", "Jobs")),
    role() && h("span.who", null, h("span.muted", null, role() === "admin" ? "admin" : "viewer: read only"),
      h("button.quiet", { onclick: leave }, "Sign out")));
}

function showSignIn(why) {
  const message = h("p.bad", { role: "alert" }, why);
  // With no name, it can't become part of a URL.
  const field = h("input", { id: "token", type: "password", autocomplete: "off", required: true });
  const submit = (event) => {
    event.preventDefault();
    signInWithToken(field.value.trim()).then(route, (error) => show(message, error.message));
  };
  showTop();
  show(trouble);
  setTitle("Sign in");
  view.replaceChildren(h("form.card.sign-in", { onsubmit: submit },
    h("h1", null, "Sign in"),
    h("p", null, "This opens the page signed in:"), command("dorami ui"),
    h("label", { for: "token" }, "Or paste the admin or viewer token, from the coordinator's data folder:"),
    h("div.row", null, field, h("button.primary", null, "Sign in")),
    message));
  field.focus();
}

function report(error) {
  view.classList.toggle("stale", error?.status === 503);
  if (error?.status === 401) {
    session.end();
    signOut();
    showSignIn("The token no longer works. It may have been rotated.");
  } else if (error?.status === 404 || error?.status === 400) {
    session.end();
    view.replaceChildren(h("section.card", null, empty(`Not found: ${error.message}.`, "dorami jobs")));
  } else {
    show(trouble, error && h("p", null, `Not up to date: ${error.message}. Trying again…`));
  }
}

function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

async function route() {
  session?.end();
  view.classList.remove("stale");
  const link = new URLSearchParams(location.hash.slice(1));
  if (link.has("ticket")) {
    history.replaceState(null, "", link.has("job") ? `#/jobs/${link.get("job")}` : "#/");
    try {
      await signInWithTicket(link.get("ticket"));
    } catch (error) {
      if (!role()) return showSignIn(error.message);
    }
  }
  if (!role()) return showSignIn();
  const [place, job, step, index] = location.hash.split("/").slice(1).map(decoded);
  session = new Session(report);
  showTop(place === "jobs" ? "Jobs" : "Cluster");
  show(trouble);
  if (place !== "jobs") view.replaceChildren(...clusterView(session));
  else if (!job) view.replaceChildren(...jobsView(session));
  else if (index === undefined) view.replaceChildren(...jobView(session, job));
  else view.replaceChildren(...taskView(session, job, step, index));
}

addEventListener("hashchange", async () => {
  await route();
  scrollTo(0, 0);
  if (role()) view.focus({ preventScroll: true });
});
route();
