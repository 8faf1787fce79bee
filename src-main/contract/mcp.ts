/** The `mcpServers` map that Claude Desktop and others use. */
import { z } from 'zod'

const Texts = z.record(z.string(), z.string()).default({})

export const McpServer = z.union([
  z.object({ command: z.string().min(1), args: z.array(z.string()).default([]), env: Texts, cwd: z.string() }),
  z.object({ url: z.url({ protocol: /^https?$/ }), headers: Texts }),
])
export type McpServer = z.output<typeof McpServer>

export const McpServers = z.record(z.string(), McpServer)
export type McpServers = z.output<typeof McpServers>
