# tickwell apply examples/jobs.yaml --dry-run

x-reports: &reports
  target: {type: queue, queue: reports}
  overlap: skip
  labels: {team: sales}

jobs:
  sales-report:
    <<: *reports
    description: Yesterday's sales, by region
    schedule:
      cron: "0 2 * * *"
      timezone: America/Chicago
      except: [2027-12-25]
    payload:
      regions: [north, south]

  month-end:
    <<: *reports
    schedule: {cron: "0 18 LW * *", timezone: America/Chicago}
    payload:
      regions: [north, south, east, west]
    retry: {max_attempts: 3}
