import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { type CallToolResult, McpError } from '@modelcontextprotocol/sdk/types.js'
import { JsonSchema, type ServedTool, type ToolCall } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import type { McpServer, McpServers } from '../../contract/mcp'
import { withTimeout } from '../../runtime/watchdog'

export interface ToolResult {
  text: string
  /** The tool ran, and refused the call. */
  isError: boolean
}

/** Disables the SDK's timeout, which would keep counting while the computer sleeps. `withTimeout` is used in its place. */
const NO_TIMEOUT = 2 ** 31 - 1
/** The start-up timeout is long because `npx` may have to download the server first. */
const START_TIMEOUT_SECONDS = 120
const MAX_TOOLS = 1000

function textOf({ content, structuredContent }: CallToolResult): string {
  const parts = content.map((part) => {
    if (part.type === 'text') return part.text
    return part.type === 'resource' && 'text' in part.resource ? part.resource.text : `[${part.type}]`
  })
  return parts.length === 0 && structuredContent ? JSON.stringify(structuredContent) : parts.join('\n')
}

/** A live session with every server of a configuration. */
export class Connection {
  readonly tools: ServedTool[] = []
  private readonly routes = new Map<string, { client: Client; name: string }>()
  private readonly clients: Client[] = []

  private constructor(private readonly timeoutSeconds: number) {}

  static async open(servers: McpServers, timeoutSeconds: number): Promise<Connection> {
    const connection = new Connection(timeoutSeconds)
    try {
      for (const [name, server] of Object.entries(servers)) await connection.add(name, server)
      return connection
    } catch (error) {
      await connection.close()
      throw error
    }
  }

  async call(call: ToolCall): Promise<ToolResult> {
    const route = this.routes.get(call.name)
    if (!route) throw new WhetstoneError('bad_environment', `No server has a tool "${call.name}".`, 'Check its name.')
    try {
      const result = (await withTimeout(this.timeoutSeconds, `The tool ${call.name}`, (signal) =>
        route.client.callTool({ ...call, name: route.name }, undefined, { signal, timeout: NO_TIMEOUT }),
      )) as CallToolResult
      return { text: textOf(result), isError: result.isError === true }
    } catch (error) {
      // Many servers reject a bad argument with a protocol error, which the agent should see. A server that has died
      // has no transport left, and is handled below.
      if (error instanceof McpError && route.client.transport) return { text: error.message, isError: true }
      if (error instanceof WhetstoneError) throw error
      throw new WhetstoneError(
        'environment_failed',
        `The tool ${call.name} failed: ${(error as Error).message}.`,
        'Check that its server is running.',
      )
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled(
      this.clients.map(async (client) => {
        const { transport } = client
        if (transport instanceof StreamableHTTPClientTransport)
          await withTimeout(2, 'The server', () => transport.terminateSession()).catch(() => {})
        await client.close()
      }),
    )
  }

  private async add(serverName: string, server: McpServer): Promise<void> {
    const client = new Client({ name: 'whetstone', version: '1' })
    this.clients.push(client)
    let printed = ''
    const transport =
      'url' in server
        ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
        : new StdioClientTransport({ ...server, stderr: 'pipe' })
    if (transport instanceof StdioClientTransport) {
      transport.stderr!.on('data', (text: Buffer) => (printed = (printed + text.toString()).slice(-2000)))
    }
    try {
      await withTimeout(Math.max(this.timeoutSeconds, START_TIMEOUT_SECONDS), 'It', async (signal) => {
        await client.connect(transport, { signal, timeout: NO_TIMEOUT })
        await this.listTools(client, serverName, signal)
      })
    } catch (error) {
      const lines = printed.split('\n').filter((line) => line.trim() !== '')
      const errorLine = (lines.find((line) => /error/i.test(line)) ?? lines.at(-1))?.trim().slice(0, 300)
      throw new WhetstoneError(
        'bad_environment',
        `The MCP server "${serverName}" could not be reached: ${(error as Error).message.replace(/\.$/, '')}.${errorLine ? ` It printed: ${errorLine}` : ''}`,
        'url' in server
          ? 'Check that it is running, and speaks streamable HTTP.'
          : 'Check that its command works in a terminal.',
      )
    }
  }

  private async listTools(client: Client, serverName: string, signal: AbortSignal): Promise<void> {
    if (!client.getServerCapabilities()?.tools) return
    let cursor: string | undefined
    do {
      const page = await client.listTools({ cursor }, { signal, timeout: NO_TIMEOUT })
      for (const { name, description = '', inputSchema, annotations } of page.tools) {
        const uniqueName = this.routes.has(name) ? `${serverName}_${name}` : name
        const { $schema: _, ...parameters } = JsonSchema.parse(inputSchema)
        this.routes.set(uniqueName, { client, name })
        this.tools.push({
          server: serverName,
          name: uniqueName,
          description,
          parameters,
          read_only: annotations?.readOnlyHint === true,
        })
      }
      if (this.tools.length > MAX_TOOLS) throw new Error(`it has more than ${MAX_TOOLS} tools`)
      cursor = page.nextCursor
    } while (cursor)
  }
}
