// The connection. The server sends the parts of the state that changed; it holds all the rules.

/** @import { State } from "./state.js" */
import { byId, html, show, toast } from "./dom.js";

const [TURNED_AWAY, SERVER_STOPPED] = [4000, 1012];
const SILENCE_MS = 7000; // the server speaks at least every two seconds
const LOST = "The connection is lost. Reconnecting…";
const STOPPED = "The host has stopped the server, which closed the table. Open stakes go back.";
const tab = Math.random().toString(36).slice(2);
/** @type {Map<string, (refusal: string | null) => void>} */
const waiting = new Map();
/** @type {WebSocket | null} */
let socket = null;
let sent = 0;

export const state = /** @type {State} */ ({});
export const connection = { live: false };

/**
 * Resolves to the refusal, or to null once the state shows the message's effect.
 * @param {string} type
 * @param {object} [fields]
 * @returns {Promise<string | null>}
 */
export function ask(type, fields = {}) {
  const id = `${tab}-${++sent}`;
  if (!socket || !connection.live) return Promise.resolve(LOST);
  socket.send(JSON.stringify({ type, id, ...fields }));
  return new Promise((resolve) => waiting.set(id, resolve));
}

/** @type {typeof ask} As `ask`, and it shows any refusal. */
export async function send(type, fields) {
  const refusal = await ask(type, fields);
  if (refusal && connection.live) toast(refusal);
  return refusal;
}

/**
 * Messages are carried out in order, so this also answers any before it.
 * @param {string | null} last
 * @param {string | null} refusal
 */
function answer(last, refusal) {
  if (last !== null && !waiting.has(last)) return;
  for (const [id, resolve] of waiting) {
    waiting.delete(id);
    resolve(id === last || last === null ? refusal : null);
    if (id === last) return;
  }
}

function address() {
  const query = new URLSearchParams();
  const table = new URLSearchParams(location.search).get("table");
  const was = sessionStorage.getItem("table");
  if (table) query.set("table", table);
  if (was) query.set("was", was);
  if (state.table) query.set("lost", "true");
  return `${location.protocol.replace("http", "ws")}//${location.host}/ws?${query}`;
}

/** A WebSocket does not say why it was refused, but the page does. */
async function whyRefused() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(2000) }).catch(() => null);
  if (reply?.status !== 403) return null;
  const page = await reply.text();
  return /<p id="refusal">(.*?)</.exec(page)?.[1] ?? null;
}

/**
 * @param {(changed: Partial<State>) => void} onChange It is given no part when the link drops.
 * @param {number} failures
 * @param {string} trouble
 */
export function connect(onChange, failures = 0, trouble = LOST) {
  const [banner, own] = [byId("connection"), new WebSocket(address())];
  let silence = setTimeout(dropped, SILENCE_MS);
  socket = own;

  /** @param {CloseEvent} [closing] */
  async function dropped(closing) {
    const wasLive = connection.live;
    clearTimeout(silence);
    own.onmessage = own.onclose = null;
    own.close();
    connection.live = false;
    answer(null, LOST);
    if (state.table) onChange({});
    banner.hidden = false;
    if (closing?.code === TURNED_AWAY) {
      const again = html(
        "button",
        { onclick: () => show(banner, LOST) && connect(onChange) },
        "Sit down again",
      );
      show(banner, closing.reason, " ", again);
      return;
    }
    const now = closing?.code === SERVER_STOPPED ? STOPPED : wasLive ? LOST : trouble;
    show(banner, now);
    const refusal = !wasLive && (await whyRefused());
    const tries = wasLive ? 0 : failures + 1;
    if (refusal) show(banner, refusal);
    else setTimeout(() => connect(onChange, tries, now), Math.min(500 * 1.5 ** tries, 3000));
  }

  own.onclose = dropped;
  own.onmessage = ({ data }) => {
    const { type, ...parts } = JSON.parse(data);
    clearTimeout(silence);
    silence = setTimeout(dropped, SILENCE_MS);
    if (type === "refused") answer(parts.id, parts.text);
    if (type !== "state") return;
    connection.live = banner.hidden = true;
    // The cookies now hold the key and the seat, so the address need not.
    if (location.search) history.replaceState(null, "", "/");
    Object.assign(state, parts);
    sessionStorage.setItem("table", state.setup.code);
    onChange(parts);
    if (parts.handled) answer(parts.handled, null);
  };
}
