/** Three ways to give each episode MCP servers with fresh state. */
import type { ServedTool, ToolCall } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import { TimedOut } from '../../runtime/watchdog'
import type { ToolResult } from './connection'

export interface Session {
  tools: ServedTool[]
  call(call: ToolCall): Promise<ToolResult>
  close(): Promise<void>
}

export interface Sessions {
  /** Returns a session for one episode, which must close it. */
  acquire(): Promise<Session>
  close(): Promise<void>
}

type Open = () => Promise<Session>

/**
 * Shares one session among all episodes. Read-only tools need no fresh state, and a call whose server died can safely
 * be retried.
 */
export function sharedSession(first: Session, open: Open): Sessions {
  let current: Promise<Session> | undefined = Promise.resolve(first)
  const drop = (session: typeof current) => session?.then((opened) => opened.close()).catch(() => {})

  async function call(request: ToolCall, tries = 3): Promise<ToolResult> {
    const used = (current ??= open())
    try {
      return await (await used).call(request)
    } catch (error) {
      if (current === used) {
        current = undefined
        void drop(used)
      }
      if (tries === 1 || error instanceof TimedOut) throw error
      return call(request, tries - 1)
    }
  }
  return {
    acquire: () => Promise.resolve({ tools: first.tools, call, close: () => Promise.resolve() }),
    close: async () => drop(current),
  }
}

/** Reuses servers between episodes, and calls the reset `tool` before each. A session that has failed is discarded. */
export function resettingSessions(first: Session, open: Open, tool: string): Sessions {
  const idle = [first]

  async function reset(session: Session): Promise<Session> {
    try {
      const { text, isError } = await session.call({ name: tool, arguments: {} })
      if (isError)
        throw new WhetstoneError(
          'environment_failed',
          `The reset tool ${tool} failed: ${text}`,
          'It must take no arguments.',
        )
      return session
    } catch (error) {
      await session.close()
      throw error
    }
  }

  return {
    async acquire() {
      const kept = idle.pop()
      const session = (kept && (await reset(kept).catch(() => undefined))) ?? (await reset(await open()))
      let isReusable = true
      return {
        tools: session.tools,
        call: (call) =>
          session.call(call).catch((error: unknown) => {
            isReusable = false
            throw error
          }),
        close: async () => (isReusable ? void idle.push(session) : session.close()),
      }
    },
    close: async () => void (await Promise.all(idle.splice(0).map((session) => session.close()))),
  }
}

/** Each episode starts its own servers. */
export function sessionPerEpisode(first: Session, open: Open): Sessions {
  const unused = [first]
  return { acquire: async () => unused.pop() ?? open(), close: async () => unused.pop()?.close() }
}
