// This file is the HTTP server, with TLS, a bearer token and a request log.
import { createHash, timingSafeEqual } from "node:crypto";
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { buffer } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import { parseArgs, promisify } from "node:util";
import { gunzip } from "node:zlib";

const MAX_REQUEST_BYTES = 512 * 2 ** 20;

const { values: flags } = parseArgs({
  options: {
    host: { type: "string", default: process.env.HOST || "127.0.0.1" },
    port: { type: "string", default: process.env.PORT || "8080" },
    "cert-file": { type: "string" },
    "key-file": { type: "string" },
    "token-file": { type: "string" },
  },
});
// An unset shell variable must not switch a protection off.
for (const [name, value] of Object.entries(flags)) if (!value) throw new Error(`--${name} is empty`);

/**
 * Replies to each request with what `answer` returns, until SIGTERM.
 * @param {(request: any) => unknown} answer
 */
export function serve(answer) {
  const server = flags["cert-file"] || flags["key-file"] ? renewingTLSServer() : http.createServer();
  server.on("request", async (incoming, outgoing) => {
    if (incoming.method !== "POST") return outgoing.end("ok"); // for probes
    const [started, caller] = [Date.now(), incoming.socket.remoteAddress];
    const { status, body } = refusal(incoming) ?? (await respond(incoming, answer));
    outgoing.writeHead(status, { "Content-Type": status === 200 ? "application/json" : "text/plain" }).end(body);
    const problem = status === 200 ? "" : ` ${quoted(body)}`;
    console.log(`${new Date().toISOString()} ${caller} POST ${quoted(incoming.url)} ${status} ${Date.now() - started}ms${problem}`);
  });
  server.listen(Number(flags.port), flags.host, () => console.log(`serving at ${flags.host}:${flags.port}`));
  process.on("SIGTERM", () => server.close());
}

/**
 * @param {http.IncomingMessage} incoming
 * @param {(request: any) => unknown} answer
 */
async function respond(incoming, answer) {
  try {
    let body = await buffer(limited(incoming));
    if (incoming.headers["content-encoding"] === "gzip") {
      body = await promisify(gunzip)(body, { maxOutputLength: MAX_REQUEST_BYTES });
    }
    return { status: 200, body: JSON.stringify(await answer(JSON.parse(body.toString()))) };
  } catch (error) {
    return { status: 400, body: String(error) };
  }
}

/** @param {AsyncIterable<Buffer>} chunks */
async function* limited(chunks) {
  let size = 0;
  for await (const chunk of chunks) {
    if ((size += chunk.length) > MAX_REQUEST_BYTES) throw new Error("the request is too large");
    yield chunk;
  }
}

/**
 * The token is read for each request, so that a rotated Secret needs no restart.
 * @param {http.IncomingMessage} incoming
 */
function refusal(incoming) {
  if (!flags["token-file"]) return null;
  let token = "";
  try {
    token = readFileSync(flags["token-file"], "utf8").trim();
  } catch {}
  if (!token) return { status: 503, body: "the server's token file is empty or cannot be read" };
  // The hashes have one length, so the comparison takes the same time for any guess.
  const hash = (text = "") => createHash("sha256").update(text).digest();
  if (timingSafeEqual(hash(incoming.headers.authorization), hash(`Bearer ${token}`))) return null;
  return { status: 401, body: "the bearer token is missing or wrong" };
}

/** Each new connection gets the certificate that is in the files by then. */
function renewingTLSServer() {
  const { "cert-file": certFile, "key-file": keyFile } = flags;
  if (!certFile || !keyFile) throw new Error("TLS needs both --cert-file and --key-file");
  const read = () => ({ cert: readFileSync(certFile), key: readFileSync(keyFile) });
  const server = https.createServer(read());
  return server.prependListener("connection", () => {
    try {
      const pair = read();
      createSecureContext(pair); // A bad pair must fail here, before it replaces the good one.
      server.setSecureContext(pair);
    } catch (error) {
      console.error(`--cert-file and --key-file cannot be used: ${error}`);
    }
  });
}

/** The caller's text is escaped, so that it cannot forge a line of the log. */
function quoted(text = "") {
  return JSON.stringify(text.slice(0, 200)).replace(/[^ -~]/g, (odd) => `\\u${odd.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
