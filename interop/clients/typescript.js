// Lists the tools and creates an issue: node typescript.js SDK URL TOKEN TITLE
const [sdk, url, token, title] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  sdk === "1"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      }
    : await import("@modelcontextprotocol/client");

const options = sdk === "1" ? {} : { versionNegotiation: { mode: { pin: "2026-07-28" } } };
const client = new Client({ name: "interop", version: "1" }, options);
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
const { tools } = await client.listTools();
const result = await client.callTool({ name: "create_issue", arguments: { org: "acme", title } });
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), result }));
await client.close();
