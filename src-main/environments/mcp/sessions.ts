/** The ways to give each episode fresh state. */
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
  /** The episode closes it. */
  lend(): Promise<Session>
  close(): Promise<void>
}

type Open = () => Promise<Session>

/** Tools that change nothing need no fresh state, and a call that lost its server can be made again. */
export function shared(first: Session, open: Open): Sessions {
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
    lend: () => Promise.resolve({ tools: first.tools, call, close: () => Promise.resolve() }),
    close: async () => drop(current),
  }
}

/** Servers are kept between episodes, and `tool` is called before each. One that has failed is not kept. */
export function withReset(first: Session, open: Open, tool: string): Sessions {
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
    async lend() {
      const kept = idle.pop()
      const session = (kept && (await reset(kept).catch(() => undefined))) ?? (await reset(await open()))
      let isSound = true
      return {
        tools: session.tools,
        call: (call) =>
          session.call(call).catch((error: unknown) => {
            isSound = false
            throw error
          }),
        close: async () => (isSound ? void idle.push(session) : session.close()),
      }
    },
    close: async () => void (await Promise.all(idle.splice(0).map((session) => session.close()))),
  }
}

/** Each episode starts its own servers. */
export function oneEach(first: Session, open: Open): Sessions {
  const unused = [first]
  return { lend: async () => unused.pop() ?? open(), close: async () => unused.pop()?.close() }
}
