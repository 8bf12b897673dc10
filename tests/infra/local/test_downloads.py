import pytest

from infra.local import downloads


def test_an_interrupted_download_is_begun_anew_and_a_finished_one_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "cache_folder", lambda: tmp_path)

    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        downloads.cached("thing", interrupted)
    downloads.cached("thing", lambda folder: (folder / "whole").touch())
    folder = downloads.cached("thing", lambda _: pytest.fail("downloaded again"))
    assert [path.name for path in folder.glob("[!.]*")] == ["whole"]
