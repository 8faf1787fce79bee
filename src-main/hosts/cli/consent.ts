import { createInterface } from 'node:readline/promises'
import type { Session } from './session'
import { oneLine } from './text'

export const YES_HELP = 'agree to start the MCP servers of the configuration, without being asked'

/**
 * Shows what an MCP configuration would start, and asks for approval. With no terminal and no `--yes` it does nothing,
 * and the services then refuse the unapproved configuration.
 */
export async function askConsent(session: Session, path: unknown, yes = false): Promise<void> {
  if (typeof path !== 'string' || path === '') return
  const { servers, approved } = await session.call('mcp.review', { path })
  if (approved || !(yes || (process.stdin.isTTY && process.stderr.isTTY))) return
  session.output.note(
    [
      `${path} will start or contact:`,
      ...servers.map(
        ({ name, starts, folder }) => `  ${oneLine(name, 40)}: ${starts}${folder ? ` (in ${folder})` : ''}`,
      ),
    ].join('\n'),
  )
  if (!yes) {
    const lines = createInterface({ input: process.stdin, output: process.stderr })
    const answer = await lines.question('Go on? [y/N] ', { signal: session.signal }).finally(() => lines.close())
    if (!/^y(es)?$/i.test(answer.trim())) return
  }
  await session.call('mcp.review', { path, approve: servers })
}
