/** A small MCP server to try agents on. Its stock lives in this process's memory, so nothing on disk is touched. */
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import { z } from 'zod'
import { parts } from './parts.js'

const server = new McpServer({ name: 'stockroom', version: '1.0.0' })
const taken = new Map()

/** Registers a tool. If `answer` throws, the SDK returns the error as a tool result, which the agent can read. */
function tool(name, description, inputSchema, readOnlyHint, answer) {
  server.registerTool(name, { description, inputSchema, annotations: { readOnlyHint } }, (values) => ({
    content: [{ type: 'text', text: String(answer(values)) }],
  }))
}

function find(field, value) {
  const part = parts.find((each) => each[field].toLowerCase() === value.trim().toLowerCase())
  if (!part) throw new Error(`No part has this ${field}.`)
  return part
}

const left = (part) => part.stock - (taken.get(part) ?? 0)

tool('find_part', 'Gives the code of a part.', { name: z.string() }, true, ({ name }) => find('name', name).code)
tool('get_stock', 'Gives how many are left.', { code: z.string() }, true, ({ code }) => left(find('code', code)))
tool('get_price', 'Gives the price.', { code: z.string() }, true, ({ code }) => find('code', code).price)

tool('take', 'Takes some out of stock.', { code: z.string(), count: z.int().min(1) }, false, ({ code, count }) => {
  const part = find('code', code)
  if (count > left(part)) throw new Error('There are not that many.')
  taken.set(part, (taken.get(part) ?? 0) + count)
  return 'Taken.'
})
tool('restock', 'Puts back all that was taken.', {}, false, () => {
  taken.clear()
  return 'Restocked.'
})

await server.connect(new StdioServerTransport())
