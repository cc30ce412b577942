// Live thumbnails of the chosen organism's channels, sorted by how each came to hold what it does.

import { byId, element, showPressed, update } from "page/dom.js";
import { drawCells } from "page/view.js";

const THUMBNAILS_PER_REFRESH = 6;
const VISIBLE = ["red", "green", "blue", "alpha"];
const MEANINGS = new Map([
  ["place", "the cell’s place in the body"],
  ["heading", "the way that the body faces"],
  ["offset", "the cell’s way from the body’s middle, along the grid"],
  ["switches", "on or off, by the identity"],
  ["brake", "how hard the body brakes at another"],
  ["waves", "a wave across the body"],
  ["identity", "the seed’s identity"],
]);

/** Build the thumbnails, and return a function that brings them up to date. */
export function buildChannels(playground) {
  const { model } = playground;
  const side = model.bodySize + 4;
  const channels = [null, ...model.channelRuns.keys()];
  const thumbnails = channels.map((channel) => {
    const { kind, text } = describe(model, channel);
    const canvas = element("canvas", { width: side, height: side });
    const button = element("button", { title: text, ariaLabel: text }, canvas, element("span", {}, channel ?? "all"));
    button.onclick = () => {
      playground.channel = channel;
    };
    byId(`${kind}-channels`).append(button);
    byId(`${kind}-channels`).parentElement.hidden = false;
    return { channel, canvas, button };
  });
  byId("next-channel").onclick = () => {
    playground.channel = channels[(channels.indexOf(playground.channel) + 1) % channels.length];
  };

  let turn = 0;
  return () => {
    const { world, chosen, middle, channel } = playground;
    const { x, y } = chosen?.centre ?? middle;
    const corner = { x: Math.round(x - side / 2), y: Math.round(y - side / 2) };
    for (let drawn = 0; drawn < THUMBNAILS_PER_REFRESH; drawn++) {
      const thumbnail = thumbnails[turn++ % thumbnails.length];
      drawCells(thumbnail.canvas, world, thumbnail.channel, corner);
    }
    for (const thumbnail of thumbnails) showPressed(thumbnail.button, thumbnail.channel === channel);
    update(byId("key"), "hidden", channel === null);
    update(byId("key-text"), "textContent", describe(model, channel).text);
  };
}

/** The group that page.html shows a channel in, and a line about it. */
function describe(model, channel) {
  if (channel === null) return { kind: "visible", text: "The colours" };
  const run = model.channelRuns[channel];
  const name = `Channel ${channel}`;
  if (run === "rgba") return { kind: "visible", text: `${name}, taught: ${VISIBLE[channel]}` };
  if (run === "quiet") return { kind: "quiet", text: `${name}, quiet: the rule never writes to it` };
  if (run === null) return { kind: "emerged", text: `${name}, emerged in training` };
  return { kind: "taught", text: `${name}, taught: ${MEANINGS.get(run) ?? run}` };
}
