import json
import re
import subprocess
from pathlib import Path

from infra.local.ports import free_port
from tests.support.command import TICKWELL, Running

ROOT = Path(__file__).parents[1]


def test_the_readme_leads_to_a_job_that_fires_its_history_and_its_upcoming_runs(tmp_path):
    port = free_port()
    _, example = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    example = example.replace("8420", str(port))
    command = [TICKWELL, "dev", "--data", tmp_path / "data", "--port", port]

    with Running(command, tmp_path / "dev.log") as dev:
        dev.wait_until(lambda: "Tickwell is ready" in dev.log)
        job, _, upcoming = run(example)
        # On a slow machine the example's own pause may not be enough.
        dev.wait_until(lambda: "succeeded" in statuses(run(example.replace("sleep 6", ""))[1]))

    assert job["status"] == "active"
    assert [each["job_id"] for each in upcoming["items"]] == ["hello"] * 3


def test_every_link_between_the_docs_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(page, *link) for page in pages for link in local_links(page)]
    broken = [
        f"{page.name}: {path}#{anchor}"
        for page, path, anchor in links
        if not leads_somewhere(page.parent / path if path else page, anchor)
    ]
    assert len(links) > 20
    assert broken == []


def run(example):
    output = subprocess.run(["sh", "-ec", example], capture_output=True, text=True, check=True)
    answers, text = [], output.stdout
    while text := text.strip():
        answer, end = json.JSONDecoder().raw_decode(text)
        answers.append(answer)
        text = text[end:]
    return answers


def statuses(history):
    return [run["status"] for run in history["items"]]


def local_links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())


def leads_somewhere(target, anchor):
    if not target.exists() or not anchor:
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}
