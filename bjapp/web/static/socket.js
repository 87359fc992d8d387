// The connection. The server sends the parts of the state that changed; it holds all the rules.

import { byId, html, show } from "./dom.js";

const TURNED_AWAY = 4000;
const tab = Math.random().toString(36).slice(2);
let socket;
let sent = 0;

export const state = {};

export function send(type, fields = {}) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, id: `${tab}-${++sent}`, ...fields }));
}

export function connect(onChange, onRefusal, failures = 0) {
  const banner = byId("connection");
  const table = new URLSearchParams(location.search).get("table");
  const query = table ? `?table=${encodeURIComponent(table)}` : "";
  socket = new WebSocket(`${location.protocol.replace("http", "ws")}//${location.host}/ws${query}`);
  socket.onmessage = ({ data }) => {
    const { type, ...parts } = JSON.parse(data);
    if (type === "refused") return onRefusal(parts.text);
    failures = 0;
    banner.hidden = true;
    // The cookies now hold the key and the seat, so the address need not.
    if (location.search) history.replaceState(null, "", "/");
    Object.assign(state, parts);
    onChange(parts);
  };
  socket.onclose = ({ code, reason }) => {
    const again = () => connect(onChange, onRefusal, failures + 1);
    banner.hidden = false;
    if (code === TURNED_AWAY) return show(banner, reason, " ", html("button", { onclick: again }, "Sit down again"));
    show(banner, failures < 8 ? "Reconnecting…" : "Reconnecting… If the host has restarted the server, ask for the new link.");
    setTimeout(again, Math.min(500 * 1.5 ** failures, 5000));
  };
}
