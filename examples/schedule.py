"""Add a job, run it once now, and wait for the result. Start `worker.py` beside it.

python examples/schedule.py
"""

from tickwell_client import Client

with Client() as client:
    # A put is safe to repeat, so this can run at every deploy.
    job = client.put_job(
        "sales-report",
        schedule={"cron": "0 2 * * *", "timezone": "America/Chicago"},
        target={"type": "queue", "queue": "reports"},
        payload={"regions": ["north", "south"]},
    )
    print(f"{job.id} next runs at {job.next_run_at}")

    run = client.wait_for_run(client.trigger_job(job.id).id, timeout_seconds=120)
    print(f"{run.status}: {run.attempts[-1].output}")
