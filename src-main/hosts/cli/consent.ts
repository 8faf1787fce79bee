import { createInterface } from 'node:readline/promises'
import type { Recipients } from '../../contract/agent'
import { isAddress } from '../../contract/mcp'
import type { Session } from './session'
import { oneLine } from './text'

export const YES_HELP = "agree to the MCP servers, and to a judge's or an author's address, without being asked"

/**
 * Shows what an MCP configuration would start and which addresses would be sent data, and asks for approval. With no
 * terminal and no `--yes` it does nothing, and the services then refuse what is not approved.
 */
export async function askConsent(
  session: Session,
  path: unknown,
  yes = false,
  { judge, author }: { judge?: unknown; author?: unknown } = {},
): Promise<void> {
  if (typeof path !== 'string' || path === '') return
  await askAbout(session, { path, ...(isAddress(judge) && { judge }), ...(isAddress(author) && { author }) }, yes)
}

/** Asks in the same way before rows are sent to the address of the model that the metric `judge` uses. */
export async function askJudgeConsent(session: Session, judge: unknown, yes = false): Promise<void> {
  if (isAddress(judge)) await askAbout(session, { judge }, yes)
}

async function askAbout(session: Session, asked: Recipients & { path?: string }, yes: boolean): Promise<void> {
  const { servers, approved } = await session.client.consent(asked)
  if (approved || !(yes || (process.stdin.isTTY && process.stderr.isTTY))) return
  session.output.note(
    [
      asked.path === undefined ? 'Scoring will contact:' : `${asked.path} will start or contact:`,
      ...servers.map(
        ({ name, starts, folder, receives }) =>
          `  ${oneLine(name, 40)}: ${starts}${folder ? ` (in ${folder})` : ''}${receives ? ` (is sent ${receives})` : ''}`,
      ),
    ].join('\n'),
  )
  if (!yes) {
    const lines = createInterface({ input: process.stdin, output: process.stderr })
    const answer = await lines.question('Go on? [y/N] ', { signal: session.signal }).finally(() => lines.close())
    if (!/^y(es)?$/i.test(answer.trim())) return
  }
  await session.client.consent({ ...asked, approve: servers })
}
