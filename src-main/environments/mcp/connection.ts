import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { type CallToolResult, McpError } from '@modelcontextprotocol/sdk/types.js'
import { JsonSchema, type ServedTool, type ToolCall } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import type { McpServer, McpServers } from '../../contract/mcp'
import { pictureKindOf } from '../../formats/picture-kinds'
import { withTimeout } from '../../runtime/watchdog'
import { LocalServer } from './local-server'

export interface ToolResult {
  /** Whatever is not text is named by its type, as in `[image]`. */
  text: string
  /** Given if the result has pictures: its parts in order, with the bytes of each picture. */
  parts?: (string | Uint8Array)[] | undefined
  /** The tool ran, and refused the call. */
  isError: boolean
}

/** Disables the SDK's timeout, which would keep counting while the computer sleeps. `withTimeout` is used in its place. */
const NO_TIMEOUT = 2 ** 31 - 1
/** The start-up timeout is long because `npx` may have to download the server first. */
const START_TIMEOUT_SECONDS = 120
const MAX_TOOLS = 1000

type Content = CallToolResult['content'][number]

function textOf(part: Content): string {
  if (part.type === 'text') return part.text
  return part.type === 'resource' && 'text' in part.resource ? part.resource.text : `[${part.type}]`
}

/** A resource need not give its media type, so its first bytes count too. */
function pictureOf(part: Content): Uint8Array | undefined {
  if (part.type === 'image') return Buffer.from(part.data, 'base64')
  if (part.type !== 'resource' || !('blob' in part.resource)) return undefined
  const bytes = Buffer.from(part.resource.blob, 'base64')
  return part.resource.mimeType?.startsWith('image/') || pictureKindOf(bytes) ? bytes : undefined
}

function toolResultOf({ content, structuredContent, isError = false }: CallToolResult): ToolResult {
  if (content.length === 0 && structuredContent) return { text: JSON.stringify(structuredContent), isError }
  const parts = content.map((part) => pictureOf(part) ?? textOf(part))
  return {
    text: content.map(textOf).join('\n'),
    isError,
    ...(parts.some((part) => typeof part !== 'string') && { parts }),
  }
}

/** What went wrong, with no full stop. A failed request gives its cause, such as a refused connection. */
function causeOf(error: unknown): string {
  const { message, cause } = error as Error
  return ((cause instanceof Error && cause.message) || message).replace(/\.$/, '')
}

interface Route {
  server: string
  client: Client
  /** Undefined for a remote server. */
  local: LocalServer | undefined
  /** The tool's name on that server. */
  name: string
}

/** A live session with every server of a configuration. */
export class Connection {
  readonly tools: ServedTool[] = []
  private readonly routes = new Map<string, Route>()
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
      return toolResultOf(result)
    } catch (error) {
      // Many servers reject a bad argument with a protocol error, which the agent should see. A server that has died
      // has no transport left, and is handled below.
      if (error instanceof McpError && route.client.transport) return { text: error.message, isError: true }
      if (error instanceof WhetstoneError) throw error
      const { server, local } = route
      const fault = local?.ending
        ? `${local.ending} in a call of ${call.name}`
        : `failed in a call of ${call.name}: ${causeOf(error)}`
      throw new WhetstoneError(
        'environment_failed',
        `The MCP server "${server}" ${fault}.${local?.lastWords ?? ''}`,
        local ? 'Mend the server, and try again.' : 'Check that it is running.',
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
    const transport =
      'url' in server
        ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
        : new LocalServer(server)
    const local = transport instanceof LocalServer ? transport : undefined
    try {
      await withTimeout(Math.max(this.timeoutSeconds, START_TIMEOUT_SECONDS), 'it', async (signal) => {
        await client.connect(transport, { signal, timeout: NO_TIMEOUT })
        await this.listTools({ server: serverName, client, local }, signal)
      })
    } catch (error) {
      const fault = local?.ending ? `it ${local.ending}` : causeOf(error)
      throw new WhetstoneError(
        'bad_environment',
        `The MCP server "${serverName}" could not be ${local ? 'started' : 'reached'}: ${fault}.${local?.lastWords ?? ''}`,
        local ? 'Check that its command works in a terminal.' : 'Check that it is running, and speaks streamable HTTP.',
      )
    }
  }

  private async listTools(source: Omit<Route, 'name'>, signal: AbortSignal): Promise<void> {
    const { server, client } = source
    if (!client.getServerCapabilities()?.tools) return
    let cursor: string | undefined
    do {
      const page = await client.listTools({ cursor }, { signal, timeout: NO_TIMEOUT })
      for (const { name, description = '', inputSchema, annotations } of page.tools) {
        const uniqueName = this.routes.has(name) ? `${server}_${name}` : name
        const { $schema: _, ...parameters } = JsonSchema.parse(inputSchema)
        this.routes.set(uniqueName, { ...source, name })
        this.tools.push({
          server,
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
