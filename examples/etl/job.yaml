name: sales
files: [bin/, sales/]
steps:
  extract:
    csv: stores.csv
    run: [bin/extract, "{store}", "{file}"]
    retries: 2
    backoff: 200ms
    timeout: 10m
  total:
    needs: [extract]
    run: [bin/total]
  report:
    needs: [total]
    run: [bin/report, "{date}"]
    collect: ["sales-{date}.csv"]
  alert:
    needs: [report]
    when: failed
    run: [echo, "no sales report for {date}"]
