import logging
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import apprise
import pytest

from spatial_health import CouldNotCheck, check
from spatial_health.notify import receivers
from spatial_health.notify.messages import Message
from tests.support import files
from tests.support.archive import configure
from tests.support.geometries import BOWTIE, parcels
from tests.support.receivers import TOKEN, Mailbox, Webhook
from tests.support.servers import free_port
from tests.support.shell import bash

GOOD, HELD, EMPTY = parcels(3), [BOWTIE, *parcels(2)], []
QUARANTINED, RECOVERED = "parcels: a batch is quarantined", "parcels has recovered"
MENTIONS = (
    "<!channel> !here> <@U123> @everyone <at>Ann</at> [pay](http://x.test) it's\r\nBcc: a@x.test"
)


@pytest.fixture
def told(gate, webhook):
    def after_check(rows, *arguments, **options):
        gate.check(rows, *arguments, notify=webhook.url, **options)
        return webhook.news()

    return after_check


@pytest.fixture
def held():
    return files.write_csv(Path("parcels.csv"), HELD)


@pytest.mark.parametrize("gate", ["sqlite"], indirect=True)
def test_once_for_a_hold_and_once_for_the_recovery(gate, webhook, told):
    assert told(GOOD, "monday") == []
    assert told(HELD, "tuesday", record=False) == []
    assert told(HELD, "tuesday") == [QUARANTINED]
    assert "validity: 1 of 3" in webhook.last
    assert "spatial-health show --dataset parcels --run 2 --ledger" in webhook.last
    assert told(HELD, "tuesday") == told(GOOD, "monday") == []
    gate.release("tuesday")
    assert told(HELD, "tuesday") == [RECOVERED]
    assert told(HELD, "tuesday") == told(HELD, "wednesday") == []
    assert told(EMPTY, "thursday") == ["parcels: a batch is stopped, and a person must act"]
    assert told(HELD, "friday") == [RECOVERED]


def test_a_batch_of_many_items_is_one_message_and_recovers_with_its_last(told):
    assert told(HELD, "survey", "1.csv") == [QUARANTINED]
    assert told([BOWTIE], "survey", "2.csv") == told(GOOD, "survey", "1.csv") == []
    assert told(GOOD, "survey", "2.csv") == [RECOVERED]


def test_retries_that_cannot_check_are_one_message(gate, webhook, told):
    for _ in range(2):
        with pytest.raises(CouldNotCheck):
            check("batch.csv", dataset="parcels", ledger=gate.url, notify=webhook.url)
    assert webhook.news() == ["parcels: a batch could not be checked"]
    assert told(GOOD) == [RECOVERED]


def test_runs_at_the_same_time_send_it_once(gate, webhook, held):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: check(held, ledger=gate.url, notify=webhook.url), range(3)))
    assert webhook.news() == [QUARANTINED]


def test_a_receiver_that_is_down_is_told_by_the_next_run_and_its_url_is_nowhere(
    gate, webhook, caplog
):
    caplog.set_level(logging.DEBUG)
    webhook.status = 503
    with Webhook() as other:
        both = {"notify": [webhook.url, other.url], "report": "report.html"}
        report = gate.check(HELD, **both)
        assert (report.verdict, other.news()) == ("skip", [QUARANTINED])
        assert "could not notify receiver 1 (JSON); the next run tries again" in caplog.text
        seen = report.to_json() + Path("report.html").read_text() + str(gate.dump())
        webhook.status = 200
        gate.check(GOOD, **both)
        assert (webhook.news(), other.news()) == ([QUARANTINED, RECOVERED], [RECOVERED])
    assert "earlier batches that are still in quarantine: 1" in webhook.last.lower()
    assert not re.search(f"{TOKEN}|{webhook.address}", seen + caplog.text)


def test_a_receiver_that_never_answers_is_waited_for_once(cli, webhook, held, monkeypatch, caplog):
    monkeypatch.setattr(receivers, "PATIENCE_SECONDS", 0.1)
    url = f"{webhook.url}?rto=0.2"
    configure({"path": str(held), "ledger": "runs.db", "notify": url}, a={}, b={}, c={})
    webhook.answering.clear()
    start = time.monotonic()
    assert (cli("check", "--all").code, caplog.text.count("could not notify")) == (99, 1)
    assert time.monotonic() - start < 10
    monkeypatch.setattr(receivers, "PATIENCE_SECONDS", 30)
    webhook.answering.set()
    cli("check", "--dataset", "a")
    assert [title[0] for title in webhook.news()] == ["a", "b", "c"]


def test_a_message_that_is_refused_holds_up_no_other_and_is_given_up(
    cli, gate, webhook, held, caplog
):
    configure({"path": str(held), "ledger": gate.url, "notify": webhook.url}, a={}, b={}, c={})
    webhook.refused = " a: "
    cli("check", "--all")
    assert [title[0] for title in webhook.news()] == ["b", "c"]
    gate.execute("UPDATE notices SET failed_at = failed_at - 8 * 86400")
    cli("check", "--dataset", "b")
    assert "for a week, and gave up a message" in caplog.text
    webhook.refused = None
    cli("check", "--dataset", "b")
    assert webhook.news() == []


@pytest.mark.parametrize("gate", ["sqlite"], indirect=True)
def test_a_receiver_that_answers_late_gets_each_message_at_most_twice(gate, webhook, monkeypatch):
    monkeypatch.setattr(receivers, "PATIENCE_SECONDS", 0.05)
    webhook.delay = 0.3
    for rows in HELD, GOOD, GOOD, GOOD:
        gate.check(rows, notify=f"{webhook.url}?rto=0.1")
    assert webhook.news() == [QUARANTINED, QUARANTINED, RECOVERED, RECOVERED]


def test_a_slow_receiver_gets_what_is_new_and_cannot_stop_a_run(webhook, monkeypatch):
    monkeypatch.setattr(receivers, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(receivers, "_RETRY_READ_SECONDS", 0.1)
    message = Message(title="t", body="b", tone="warning")
    (hasty, patient) = receivers.receivers_of([f"{webhook.url}?rto=0.1", webhook.url])
    webhook.answering.clear()
    sent = receivers.send({hasty: [message] * 3}, {(hasty, 0), (hasty, 1)})
    assert sent[hasty].taken == [False, None, False]
    monkeypatch.setattr(receivers, "_DEADLINE_SECONDS", 0.3)
    assert receivers.send({patient: [message] * 2})[patient].taken == [False, None]


@pytest.mark.slow
def test_a_mail_server_gets_the_time_that_apprise_allows_it(held, caplog):
    with Mailbox() as mailbox:
        mailbox.delay = 4.5
        check(held, notify=mailbox.url)
    assert (len(mailbox.received), caplog.text) == (1, "")


def test_the_documented_url_for_teams_leads_to_power_automate(held, monkeypatch):
    page = Path(__file__).parents[2] / "docs/many-datasets.md"
    (url,) = re.findall(r"`(workflows://.*?)`", page.read_text())
    posted = []
    monkeypatch.setattr("requests.post", lambda address, **_: posted.append(address))
    check(held, notify=url.replace("HOST", "127.0.0.1"))
    assert posted[0].startswith("https://127.0.0.1/powerautomate/automations/direct/workflows/")


def test_without_a_ledger_that_works_each_bad_run_is_told(cli, webhook, held, monkeypatch):
    monkeypatch.setenv("SPATIAL_HEALTH_NOTIFY", webhook.url)
    assert (cli("check", held).code, webhook.news()) == (99, [QUARANTINED])
    assert cli("check", held, "--ledger", f"host=127.0.0.1 port={free_port()}").code == 3
    assert (webhook.news(), "the ledger cannot be used" in webhook.last) == (
        ["parcels: a batch could not be checked"],
        True,
    )


def test_a_backtest_tells_nobody(cli, webhook):
    configure(parcels={"path": "parcels.csv", "ledger": "runs.db", "notify": webhook.url})
    for day, rows in (1, GOOD), (2, HELD):
        files.write_csv(Path(f"parcels_2026-03-0{day}.csv"), rows)
    assert ("1 held" in cli("backtest", "*.csv", "--record").out, webhook.news()) == (True, [])


def test_names_mention_nobody_in_slack_and_the_command_still_runs(webhook, held, monkeypatch):
    url = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
    monkeypatch.setattr(
        type(apprise.Apprise.instantiate(url)), "webhook_url", f"http://{webhook.address}"
    )
    monkeypatch.setenv(
        "https_proxy", f"http://{webhook.address}"
    )  # should the line above ever miss
    check(
        held, dataset=MENTIONS, batch_id=MENTIONS.partition("\r")[0], ledger="runs.db", notify=url
    )
    (sent,) = webhook.received[0]["attachments"]
    assert not re.search(r"[<>]|&[lg]t;|@\w|\]\(|^Bcc", sent["title"] + sent["text"], re.M)
    assert bash(sent["text"].rpartition("as it is: ")[2] + " --reason real").stdout.startswith(
        "Released"
    )


def test_names_stay_text_in_an_e_mail(held):
    with Mailbox() as mailbox:
        check(held, dataset=MENTIONS, notify=mailbox.url)
    (mail,) = mailbox.received
    assert (mail["To"], mail["Bcc"], "is quarantined" in mail["Subject"]) == (
        "gis@example.test",
        None,
        True,
    )
    assert "<at>" not in mail.get_body().get_content()


@pytest.mark.parametrize("url", [f"https://127.0.0.1/{TOKEN}", f"slack://{TOKEN}", TOKEN])
def test_a_bad_url_is_an_error_that_does_not_quote_it(cli, held, url, caplog):
    outcome = cli("check", held, "--notify", url, "--report", "report.html")
    assert (outcome.code, "URL 1 of notify" in outcome.err) == (2, True)
    assert TOKEN not in outcome.err + caplog.text + Path("report.html").read_text()


def test_without_apprise_it_gives_the_install_command(cli, held, webhook, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "pip install 'spatial-health[notify]'" in cli("check", held, "--notify", webhook.url).err


def test_the_digest_tells_each_receiver_of_its_datasets_and_of_what_is_overdue(cli, webhook):
    shared = {"path": str(files.write_csv(Path("a.csv"), GOOD)), "ledger": "runs.db"}
    configure(shared, late={"notify": webhook.url, "expected_interval": 0.001}, other={})
    cli("check", "--all")
    assert (cli("status", "--notify").code, webhook.news()) == (
        1,
        ["1 of 1 dataset needs attention"],
    )
    assert webhook.last.startswith("late: passed; overdue: no verdict for")

    other = "status", "--dataset", "other", "--notify"
    assert (cli(*other, webhook.url).code, webhook.news()) == (
        0,
        ["1 dataset, and none needs attention"],
    )
    webhook.status = 500
    assert (cli(*other, webhook.url).code, cli(*other).code) == (3, 2)


def test_a_url_that_lacks_its_flag_stays_secret(cli, webhook, held):
    first = "check", held, "--dataset", "parcels", "--ledger", "runs.db"
    outcomes = [
        cli(*first, "--notify", webhook.url, webhook.url),
        cli(*first, webhook.url),
        cli("history", webhook.url),
    ]
    assert [(each.code, TOKEN in each.err) for each in outcomes] == [(2, False)] * 3
    assert "a --notify of its own" in outcomes[0].err
    assert (Path("runs.db").exists(), webhook.news()) == (False, [])
