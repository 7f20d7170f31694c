// oidc-provider on loopback. It prints its issuer, and takes a new signing key for each line of its input.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import Provider from "oidc-provider";

const [broker, secret] = process.argv.slice(2);
let handle;
const server = createServer((request, response) => handle(request, response));
await once(server.listen(0, "127.0.0.1"), "listening");
// By name, so that a browser takes it for another site than the broker's.
const issuer = `http://localhost:${server.address().port}`;
console.info = console.warn;

function rotate() {
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  handle = new Provider(issuer, {
    jwks: { keys: [{ ...key, kid: randomUUID() }] },
    cookies: { keys: [secret] },
    scopes: ["openid", "offline_access", "read", "write", "notes"],
    clients: [{ client_id: "console", client_secret: secret, redirect_uris: [`${broker}/v1/broker/sign-in/callback`] }],
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (context, audience) => ({ audience, scope: "read write notes", accessTokenFormat: "jwt" }),
      },
    },
  }).callback();
  console.log(issuer);
}

rotate();
createInterface({ input: process.stdin }).on("line", rotate);
