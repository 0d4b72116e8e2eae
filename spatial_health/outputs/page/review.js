// Keeps the review page up to date, and sends a person's answer to Airflow.
"use strict";

const POLL_MILLISECONDS = 1500;
// If a task resumes before the scheduler has seen its worker exit, Airflow fails the try.
const SETTLE_MILLISECONDS = 2500;

const urls = document.body.dataset, find = (selector) => document.querySelector(selector);
const reason = find("#reason"), overrule = find("#rejection input"), buttons = document.querySelectorAll("#answers button");
let state = {}, shown = {}, waitsSince = null, notice = "", isSending = false;

function say(element, text) {
  element.hidden = !text;
  if (element.textContent !== text) element.textContent = text;
}

function draw() {
  say(find("#status"), state.status ?? "");
  say(find("#remark"), [notice, state.remark].filter(Boolean).join(" "));
  const mayDecide = Boolean(state.waits && state.may_answer);
  find("#read-only").hidden = !state.waits || state.may_answer;
  find("#answers").hidden = find("#rejection label").hidden = !mayDecide;
  find("#rejection").hidden = !(state.waits && state.rejection);
  find("#rejection span").textContent = `Note that ${state.rejection?.said}`;
  const isReady = mayDecide && !isSending && Date.now() - waitsSince >= SETTLE_MILLISECONDS, hasReason = reason.value.trim() !== "";
  const allowed = { Approve: hasReason && (!state.rejection || overrule.checked), Reject: hasReason, "Check again": true };
  for (const button of buttons) button.disabled = !(isReady && allowed[button.value]);
}

async function refresh() {
  try {
    const response = await fetch(urls.state);
    if (!response.ok) throw new Error(await response.text());
    state = await response.json();
  } catch (error) {
    state = { status: `This page cannot be kept up to date: ${error.message}` };
  }
  waitsSince = state.waits ? waitsSince ?? Date.now() : null;
  if (state.has_result) {
    if (shown.run && state.run !== shown.run) {
      // A reason that was typed for one finding must not release another.
      notice = `The batch has been checked again: this is no longer run ${shown.run}.`;
      reason.value = "";
    }
    if (state.rejection?.id !== shown.rejection?.id) overrule.checked = false;
    if (state.status !== shown.status) find("iframe").contentWindow.location.replace(urls.report);
    shown = state;
  }
  draw();
}

async function answer(option) {
  const form = { reason: reason.value.trim(), run: state.run, overrules: overrule.checked ? state.rejection?.id : null };
  isSending = true;
  draw();
  try {
    const response = await fetch(urls.answer, {
      method: "PATCH",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ chosen_options: [option], params_input: form }),
    });
    if (!response.ok) throw new Error(await response.text());
    notice = "";
  } catch (error) {
    notice = `Airflow did not take the answer: ${error.message}`;
  }
  [isSending, waitsSince] = [false, null];
  await refresh();
}

for (const button of buttons) button.addEventListener("click", () => answer(button.value));
for (const field of [reason, overrule]) field.addEventListener("input", draw);
(async function poll() {
  await refresh();
  setTimeout(poll, POLL_MILLISECONDS);
})();
