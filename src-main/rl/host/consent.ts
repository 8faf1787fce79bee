/**
 * No MCP server is started or contacted, and no model at an address is sent anything, until the user has seen it on a
 * list and agreed.
 */
import { resolve } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import type { McpReview, Recipients } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import { isAddress, type McpServers } from '../../contract/mcp'
import type { Recipe } from '../../contract/recipe'
import { relocateShippedPath } from '../../formats/installation'
import { sha256OfJson } from '../../formats/sha256'
import type { Context } from '../../runtime/context'
import { approve, isApproved } from '../../store/approvals'
import { describeServers, EXAMPLE_CONFIG, readConfig } from './mcp-config'

/** What a model at an address is sent in each role, besides the key in WHETSTONE_JUDGE_KEY. */
const sent: Record<keyof Recipients, string> = {
  judge: "each task's request, the agent's calls, their results and its reply",
  author: "your tools' descriptions, and the results of the calls that it drafts",
}

/** A judge of replies is sent other data than an agent's judge, so agreeing to one is not agreeing to the other. */
function inspectJudgeOfReplies({ db }: Context, judge: string | undefined) {
  const receives = "each scored row's prompt and answer, and the model's reply"
  const shown = isAddress(judge) ? [{ name: 'judge', starts: judge, folder: null, receives }] : []
  const hashes = shown.map(({ starts }) => sha256OfJson({ role: 'judge of replies', address: starts }))
  return { hashes, shown, approved: hashes.every((hash) => isApproved(db, hash)) }
}

/** Throws when the model of the metric `judge` is at an address that the user has not approved. */
export function checkJudgeApproved(context: Context, judge: string): void {
  const { shown, approved } = inspectJudgeOfReplies(context, judge)
  if (approved) return
  const message = `The judge at ${judge} would be sent ${shown[0]!.receives}.`
  throw new WhetstoneError('not_approved', message, 'If you trust it with your data, agree to that with `--yes`.')
}

async function inspect({ db }: Context, stored: string, recipients: Recipients) {
  const path = relocateShippedPath(stored)
  const servers = await readConfig(path)
  const addresses = (Object.keys(sent) as (keyof Recipients)[]).flatMap((role) => {
    const address = recipients[role]
    return isAddress(address) ? { role, address } : []
  })
  // The bundled example needs no approval.
  const needed = [...(resolve(path) === EXAMPLE_CONFIG ? [] : Object.values(servers)), ...addresses]
  const hashes = needed.map((entry) => sha256OfJson(entry))
  const shown: McpReview['servers'] = [
    ...describeServers(servers),
    ...addresses.map(({ role, address }) => ({ name: role, starts: address, folder: null, receives: sent[role] })),
  ]
  return { servers, hashes, shown, approved: hashes.every((hash) => isApproved(db, hash)) }
}

/**
 * Returns the list to show to the user. Passing that list back as `seen` approves it, unless the file has changed in
 * the meantime.
 */
export async function reviewConfig(
  context: Context,
  path: string | undefined,
  recipients: Recipients,
  seen?: McpReview['servers'],
): Promise<McpReview> {
  const { hashes, shown, approved } =
    path === undefined ? inspectJudgeOfReplies(context, recipients.judge) : await inspect(context, path, recipients)
  const agrees = isDeepStrictEqual(seen, shown)
  if (agrees) approve(context.db, hashes)
  return { servers: shown, approved: approved || agrees }
}

/** Returns the recipe's MCP servers. Throws unless the user has approved them, and any judge's or author's address. */
export async function approvedServers(
  context: Context,
  { environment, mcp_config, judge, author }: Pick<Recipe, 'environment' | 'mcp_config'> & Recipients,
): Promise<McpServers> {
  if (environment !== 'mcp') return {}
  const { servers, shown, approved } = await inspect(context, mcp_config!, { judge, author })
  if (approved) return servers
  const listed = shown.map(({ name, starts, receives }) =>
    receives ? `${starts} (the ${name}, which is sent ${receives})` : starts,
  )
  const command = `whetstone agent tools ${mcp_config}${isAddress(judge) ? ` --judge ${judge}` : ''} --yes`
  throw new WhetstoneError(
    'not_approved',
    `${mcp_config} would start or contact: ${listed.join('; ')}`,
    isAddress(author)
      ? 'If you trust that, agree to it with `--yes`.'
      : `If you trust that, agree to it with \`${command}\`, or add \`--yes\` to \`train\`.`,
  )
}
