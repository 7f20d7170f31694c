// The TypeScript SDK with OAuth, as a bridge from stdio to the URL that it is given.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const callback = createServer((request, response) => {
  response.end("Connected");
  const answer = new URL(request.url, "http://127.0.0.1").searchParams;
  if (answer.has("code")) callback.emit("answer", answer);
});
await once(callback.listen(0, "127.0.0.1"), "listening");
const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;

let kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript SDK", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => (kept.verifier = verifier),
  invalidateCredentials: (which) => (which === "all" ? (kept = {}) : delete kept[which]),
  redirectToAuthorization: (url) => void execFile(process.env.BROWSER, [url.href]),
};

const local = new StdioServerTransport();
const remote = new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
remote.onmessage = (message) => local.send(message);
local.onmessage = async (message) => {
  try {
    await remote.send(message);
  } catch (error) {
    if (!(error instanceof UnauthorizedError)) throw error;
    const [answer] = await once(callback, "answer");
    await remote.finishAuth(answer.get("code"));
    await remote.send(message);
  }
};
await remote.start();
await local.start();
