// The buttons with which an operator answers an incident, or mutes a pair.

import { ask, byId, fill } from "./dom.js";
import { ALL, formatTime } from "./format.js";

// Each button that applies to the view: its label, whether it is pressed, and the request that it makes, if any.
function buttonsFor({ incident, scope: { origin, destination } }, windows) {
  const buttons = {};
  if (incident) {
    const path = `incidents/${incident.id}`;
    buttons["add-note"] = ["Add a note", undefined, async () => {
      byId("note-text").value = "";
      return (await ask("note")) && ["POST", `${path}/notes`, { text: byId("note-text").value }];
    }];
    buttons["false-alarm"] = incident.false_alarm
      ? ["Undo false alarm", true, async () => ["DELETE", `${path}/false-alarm`]]
      : ["False alarm", false, async () => (await ask("mark")) && ["POST", `${path}/false-alarm`]];
    if (incident.end === null) {
      buttons.acknowledge = incident.acknowledged
        ? ["Acknowledged", true, async () => ["DELETE", `${path}/acknowledge`]]
        : ["Acknowledge", false, async () => ["POST", `${path}/acknowledge`]];
      buttons.accept = ["Accept as normal", undefined, async () => (await ask("confirm")) && ["POST", `${path}/accept`]];
    }
  }
  if (origin !== ALL && destination !== ALL) {
    const muted = windows.find((each) =>
      each.origin === origin && each.destination === destination && Date.parse(each.until) > Date.now());
    buttons.mute = muted
      ? [`Muted until ${formatTime(Date.parse(muted.until)).slice(0, 16)}`, true, async () => ["DELETE", `maintenance/${muted.id}`]]
      : ["Mute pair", false, async () =>
        (await ask("muting")) && ["POST", "maintenance", { origin, destination, duration: byId("mute-duration").value }]];
  }
  return buttons;
}

export function showVerdicts(view, source, send) {
  const buttons = source.status.can_accept ? buttonsFor(view, source.windows) : {};
  byId("verdicts").hidden = Object.keys(buttons).length === 0;
  for (const button of byId("verdicts").children) {
    const [label, pressed, prepare] = buttons[button.id] ?? [];
    button.hidden = !label;
    button.ariaPressed = pressed ?? null;
    fill(button.id, label);
    button.onclick = async () => {
      const request = await prepare();
      if (request) await send(view, ...request);
    };
  }
}
