// An MCP server for the tests. `node server.js http` prints its URL; otherwise it uses stdio.

import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const PAGE = 50;
const text = (text) => ({ content: [{ type: "text", text }] });
const tools = {
  "token-length": () => text(String(process.env.TOKEN?.length)),
  add: ({ a, b }) => ({ ...text("for a model"), structuredContent: { sum: a + b } }),
  large: () => text("x".repeat(200_000)),
  picture: () => ({ content: [{ type: "image", data: "AA==", mimeType: "image/png" }] }),
  fail: () => ({ ...text("no such ticket"), isError: true }),
  exit: () => process.exit(1),
  hang: ({ note }, { signal }) =>
    new Promise(() => signal.addEventListener("abort", () => writeFileSync(note, "cancelled"))),
};
for (let index = 0; index < Number(process.env.MORE_TOOLS ?? 0); index++) {
  tools[`report${index}`] = () => text(String(index));
}
const listed = Object.keys(tools).map((name) => ({
  name,
  description: name === "report123" ? "Counts the invoices." : `The tool that is called ${name}.`,
  inputSchema: { type: "object", properties: { a: { type: "number" }, b: { type: "number" } } },
}));

async function serve(transport) {
  const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
    const end = Number(params?.cursor ?? 0) + PAGE;
    const nextCursor = end < listed.length ? String(end) : undefined;
    return { tools: listed.slice(end - PAGE, end), nextCursor };
  });
  server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) =>
    tools[params.name](params.arguments, extra),
  );
  await server.connect(transport);
  return transport;
}

if (process.argv[2] === "http") {
  const http = createServer(async (request, response) => {
    if (request.headers.authorization !== "Bearer sesame") return response.writeHead(401).end();
    const transport = await serve(new StreamableHTTPServerTransport({}));
    await transport.handleRequest(request, response);
  });
  http.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
} else {
  await serve(new StdioServerTransport());
  // Like many servers, it does not leave when its input ends.
  setTimeout(() => process.exit(), 300_000);
}
