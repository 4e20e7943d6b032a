from jupyter_client.manager import start_new_kernel

from tests.api.samples import STORIES, romanian_site

CELL = """
import corpusmill

@corpusmill.step(columns={"commas": int})
def commas(article):
    return {"commas": article.body.count(",")}

corpus = corpusmill.open("data")
(corpus.path / "corpusmill.toml").write_text('[curation]\\nsteps = ["__main__:commas"]')
corpus.crawl(SITE, language="ro", delay=0)
"""


def test_a_crawl_with_a_step_runs_in_a_real_kernel(tmp_path):
    """A kernel has an event loop running already, and no terminal."""
    kernel, client = start_new_kernel(cwd=str(tmp_path))

    def run(cell):
        messages = []
        reply = client.execute_interactive(cell, output_hook=messages.append, timeout=300)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        assert not [message["content"] for message in messages if message["msg_type"] == "stream"]
        return {one["msg_type"]: one["content"]["data"] for one in messages if "data" in one["content"]}

    try:
        with romanian_site() as site:
            shown = run(f"SITE = {site.url!r}\n{CELL}")
        assert f"{len(STORIES)}/{len(STORIES)}" in shown["update_display_data"]["text/html"]
        assert "<td>ok</td>" in shown["execute_result"]["text/html"]
        assert shown["execute_result"]["text/plain"].startswith("outlet")
        total = run("corpus.sql('SELECT sum(commas) FROM articles').fetchall()[0][0]")["execute_result"]["text/plain"]
        assert int(total) == sum(story.text.count(",") for story in STORIES)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
