/** The `mcpServers` map that Claude Desktop and other MCP clients use. */
import { z } from 'zod'

const StringMap = z.record(z.string(), z.string()).default({})

/** A local server that is started as a child process, or a remote one that is reached over HTTP. */
export const McpServer = z.union([
  z.object({ command: z.string().min(1), args: z.array(z.string()).default([]), env: StringMap, cwd: z.string() }),
  z.object({ url: z.url({ protocol: /^https?$/ }), headers: StringMap }),
])
export type McpServer = z.output<typeof McpServer>

export const McpServers = z.record(z.string(), McpServer)
export type McpServers = z.output<typeof McpServers>

/** Whether the value of an environment variable with this name should be hidden. */
export const isSecretName = (name: string) => /key|token|secret|pass|auth/i.test(name)

/** Whether a judge or an author is named by its address, and is therefore not a local model. */
export const isAddress = (name: unknown): name is string => typeof name === 'string' && /^https?:/i.test(name)
