# The flows on a Prefect work pool, in place of `nextclose serve`. Copy this file beside
# nextclose.toml, run `prefect deploy --all` there, and start a worker where nextclose is installed
# and the store can be reached.
name: nextclose

definitions:
  pool: &pool
    name: nextclose
  project: &project
    config: "{{ $PWD }}/nextclose.toml"

deployments:
  # One of these for each calendar, 45 minutes after its close. `nextclose status` shows each
  # symbol's calendar.
  - name: XNYS
    entrypoint: nextclose.flows.evening.evening
    work_pool: *pool
    parameters:
      <<: *project
      calendar: XNYS
    schedules:
      - cron: "45 16 * * 1-5"
        timezone: America/New_York

  - name: manual
    entrypoint: nextclose.flows.run.run
    work_pool: *pool
    parameters: *project
  - name: manual
    entrypoint: nextclose.flows.ingest.ingest
    work_pool: *pool
    parameters: *project
  - name: manual
    entrypoint: nextclose.flows.train.train
    work_pool: *pool
    parameters: *project
  - name: manual
    entrypoint: nextclose.flows.predict.predict
    work_pool: *pool
    parameters: *project
  - name: manual
    entrypoint: nextclose.flows.backtest.backtest
    work_pool: *pool
    parameters: *project
  - name: manual
    entrypoint: nextclose.flows.risk.risk
    work_pool: *pool
    parameters: *project
  - name: manual
    entrypoint: nextclose.flows.regress.regress
    work_pool: *pool
    parameters: *project
  - name: manual
    entrypoint: nextclose.flows.evening.evening
    work_pool: *pool
    parameters: *project
