// The WebSocket to the server, and the state that it sends. server.py describes the protocol.

/** @import { PageState } from "page-state" */
import { byId, html, setChildren, toast } from "./dom.js";

const CLOSE_NO_RECONNECT = 4000;
const CLOSE_SERVER_STOPPED = 1012;
const SILENCE_TIMEOUT_MS = 7000; // the server sends something at least every two seconds
const LOST_TEXT = "The connection is lost. Reconnecting…";
const STOPPED_TEXT =
  "The host has stopped the server, which closed the table. Open stakes are returned.";

const tabId = Math.random().toString(36).slice(2);
/** @type {Map<string, (error: string | null) => void>} The unanswered requests, by message id. */
const pending = new Map();
/** @type {WebSocket | null} */
let currentSocket = null;
let messagesSent = 0;

/** The latest state, which is empty until the server's first message. */
export const state = /** @type {PageState} */ ({});
export const connection = { live: false };

/**
 * Send a message. Resolve to the server's error, or to null once the state shows the effect.
 * @param {string} type
 * @param {object} [fields]
 * @returns {Promise<string | null>}
 */
export function request(type, fields = {}) {
  const id = `${tabId}-${++messagesSent}`;
  if (!currentSocket || !connection.live) return Promise.resolve(LOST_TEXT);
  currentSocket.send(JSON.stringify({ type, id, ...fields }));
  return new Promise((resolve) => pending.set(id, resolve));
}

/**
 * Send a message as `request` does, and show any error in a toast.
 * @type {typeof request}
 */
export async function send(type, fields) {
  const error = await request(type, fields);
  if (error && connection.live) toast(error);
  return error;
}

/**
 * Connect to the server, and reconnect whenever the connection drops.
 * @param {(changes: Partial<PageState>) => void} onChange It gets `{}` when the connection drops.
 * @param {number} failures The number of failed attempts in a row.
 * @param {string} failureText What the banner says if this attempt fails too.
 */
export function connect(onChange, failures = 0, failureText = LOST_TEXT) {
  const banner = byId("connection");
  const socket = new WebSocket(socketUrl());
  let silenceTimer = setTimeout(onDrop, SILENCE_TIMEOUT_MS);
  currentSocket = socket;
  socket.onmessage = onMessage;
  socket.onclose = onDrop;

  /** @param {MessageEvent} event */
  function onMessage(event) {
    const { type, ...body } = JSON.parse(event.data);
    clearTimeout(silenceTimer);
    silenceTimer = setTimeout(onDrop, SILENCE_TIMEOUT_MS);
    if (type === "refused") resolvePending(body.id, body.text);
    if (type === "state") onState(body);
  }

  /** @param {Partial<PageState>} changes */
  function onState(changes) {
    connection.live = true;
    banner.hidden = true;
    // Cookies now hold the key and identify the seat, so the address bar need not show the link.
    if (location.search) history.replaceState(null, "", "/");
    Object.assign(state, changes);
    sessionStorage.setItem("table", state.setup.code);
    onChange(changes);
    if (changes.handled) resolvePending(changes.handled, null);
  }

  /** @param {CloseEvent} [event] There is no event when the connection has gone silent. */
  async function onDrop(event) {
    const wasLive = connection.live;
    clearTimeout(silenceTimer);
    socket.onmessage = socket.onclose = null;
    socket.close();
    connection.live = false;
    resolvePending(null, LOST_TEXT);
    if (state.table) onChange({});
    banner.hidden = false;
    if (event?.code === CLOSE_NO_RECONNECT) {
      const button = html("button", { onclick: reconnectNow }, "Sit down again");
      setChildren(banner, event.reason, " ", button);
      return;
    }
    let text = wasLive ? LOST_TEXT : failureText;
    if (event?.code === CLOSE_SERVER_STOPPED) text = STOPPED_TEXT;
    setChildren(banner, text);
    const refusal = !wasLive && (await fetchRefusal());
    if (refusal) {
      setChildren(banner, refusal);
      return;
    }
    const failuresNow = wasLive ? 0 : failures + 1;
    const delayMs = Math.min(500 * 1.5 ** failuresNow, 3000);
    setTimeout(() => connect(onChange, failuresNow, text), delayMs);
  }

  function reconnectNow() {
    setChildren(banner, LOST_TEXT);
    connect(onChange);
  }
}

/**
 * Resolve a request. The server works in order, so any earlier request has succeeded.
 * @param {string | null} lastId With null, every pending request gets the error.
 * @param {string | null} error
 */
function resolvePending(lastId, error) {
  if (lastId !== null && !pending.has(lastId)) return;
  for (const [id, resolve] of pending) {
    pending.delete(id);
    resolve(id === lastId || lastId === null ? error : null);
    if (id === lastId) return;
  }
}

function socketUrl() {
  const query = new URLSearchParams();
  const invitedTo = new URLSearchParams(location.search).get("table");
  const lastTable = sessionStorage.getItem("table");
  if (invitedTo) query.set("table", invitedTo);
  if (lastTable) query.set("was", lastTable);
  return `${location.protocol.replace("http", "ws")}//${location.host}/ws?${query}`;
}

/** Return the reason on the server's 403 page, if any. A refused WebSocket gives no reason. */
async function fetchRefusal() {
  const signal = AbortSignal.timeout(2000);
  const response = await fetch(location.href, { signal }).catch(() => null);
  if (response?.status !== 403) return null;
  return /<p id="refusal">(.*?)</.exec(await response.text())?.[1] ?? null;
}
