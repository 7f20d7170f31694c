name: Issue tracker, with upstreams
api_root: /v1

user_tokens: {enabled: true}

# ../standing.py gives the folder and the addresses, as BROKER_UPSTREAMS__* variables.
upstreams:
  files: {command: [mcp-server-filesystem, .], expose: [read_text_file, write_file], wait: 60s, timeout: 60s}
  everything: {command: [mcp-server-everything, stdio], env: {GREETING: hello}, expose: all, wait: 60s, timeout: 60s}
  wiki: {url: "http://localhost/mcp", secret: wiki, wait: 60s, timeout: 60s}
  hub: {hub: "http://localhost", wait: 60s, timeout: 60s}
