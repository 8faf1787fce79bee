/** Reads MCP configurations. No server is started or contacted until the user has seen and approved it. */
import { readFile, stat, writeFile } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import type { McpReview } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import { McpServer, type McpServers } from '../../contract/mcp'
import type { Recipe } from '../../contract/recipe'
import { writeAtomically } from '../../formats/atomic'
import { installedPath, relocateShippedPath } from '../../formats/installation'
import { isObject, parseJson } from '../../formats/json'
import { attempt, quoted, RowProblem } from '../../formats/row-problem'
import { sha256OfJson, sha256OfText } from '../../formats/sha256'
import type { Context } from '../../runtime/context'
import { checkFile } from '../../runtime/disk'
import { approve, isApproved } from '../../store/approvals'

export const EXAMPLE_CONFIG = installedPath('resources', 'agents', 'stockroom', 'mcp.json')

const LIMITS = { bytes: 256 * 1024, servers: 32 }
const FORMAT_HINT =
  'Write it as {"mcpServers": {"NAME": {"command": "…", "args": ["…"]}}}, or with a "url" in place of the command.'

/** Parses a configuration, which error messages call `label`. A server runs in `folder` unless it sets `cwd`. */
function parseConfig(text: string, label: string, folder: string): McpServers {
  const refuse = (fault: string) => new WhetstoneError('bad_environment', fault, FORMAT_HINT)
  const config = attempt(() => parseJson(text.replace(/^\ufeff/, ''), label))
  if (config instanceof RowProblem) throw refuse(config.message)
  const map = isObject(config) ? (config.mcpServers ?? config.servers) : undefined
  const entries = Object.entries(isObject(map) ? map : {}).filter(
    ([, given]) => !(isObject(given) && given.disabled === true),
  )
  if (entries.length === 0) throw refuse(`${label} has no server in an "mcpServers" map.`)
  if (entries.length > LIMITS.servers)
    throw new WhetstoneError(
      'limit_exceeded',
      `${label} has more than ${LIMITS.servers} servers.`,
      'Keep those that the agent needs.',
    )

  const servers = entries.map(([name, given]) => {
    const fields = isObject(given) ? given : {}
    const cwd = resolve(folder, typeof fields.cwd === 'string' ? fields.cwd : '.')
    const server = McpServer.safeParse({ url: fields.serverUrl, ...fields, cwd }).data
    if (!server)
      throw refuse(
        `The server ${quoted(name)} needs a "command" whose "args" and "env" are all text, or an http "url".`,
      )
    return [name, server] as const
  })
  return Object.fromEntries(servers)
}

function checkSize(bytes: number, label: string): void {
  if (bytes > LIMITS.bytes)
    throw new WhetstoneError('limit_exceeded', `${label} is over the limit of 256 kB.`, FORMAT_HINT)
}

async function readConfig(given: string): Promise<McpServers> {
  const path = await checkFile(given)
  checkSize((await stat(path)).size, path)
  const bytes = await readFile(path)
  return parseConfig(bytes.toString(bytes[0] === 0xff ? 'utf16le' : 'utf8'), path, dirname(path))
}

/** Saves a pasted configuration and returns its path. It may hold API keys, so only its owner can read the file. */
export async function saveConfig({ home }: Context, text: string): Promise<string> {
  checkSize(text.length, 'The configuration')
  parseConfig(text, 'The configuration', home.root)
  const path = join(home.root, 'mcp', `${sha256OfText(text).slice(0, 12)}.json`)
  await writeAtomically(path, (temporary) => writeFile(temporary, text, { mode: 0o600 }))
  return path
}

/**
 * Describes a server for approval. Environment variables are shown, since they can change what a command does, but a
 * value is hidden if its name suggests a secret.
 */
function describe(server: McpServer): string {
  if ('url' in server) return server.url
  const shellWord = (text: string) => (/^[\w@%+=:,./\\-]+$/.test(text) ? text : JSON.stringify(text))
  const variables = Object.entries(server.env).map(
    ([key, value]) => `${shellWord(key)}=${/key|token|secret|pass|auth/i.test(key) ? '…' : shellWord(value)}`,
  )
  return [...variables, ...[server.command, ...server.args].map(shellWord)].join(' ')
}

async function inspect({ db }: Context, stored: string) {
  const path = relocateShippedPath(stored)
  const servers = await readConfig(path)
  const hashes = Object.values(servers).map((server) => sha256OfJson(server))
  const shown = Object.entries(servers).map(([name, server]) => ({
    name,
    starts: describe(server),
    folder: 'cwd' in server ? server.cwd : null,
  }))
  // The bundled example needs no approval.
  const approved = resolve(path) === EXAMPLE_CONFIG || hashes.every((hash) => isApproved(db, hash))
  return { servers, hashes, shown, approved }
}

/**
 * Returns the servers to show to the user. Passing that list back as `seen` approves them, unless the file has changed
 * in the meantime.
 */
export async function reviewConfig(context: Context, path: string, seen?: McpReview['servers']): Promise<McpReview> {
  const { hashes, shown, approved } = await inspect(context, path)
  const agrees = isDeepStrictEqual(seen, shown)
  if (agrees) approve(context.db, hashes)
  return { servers: shown, approved: approved || agrees }
}

/** Returns the recipe's MCP servers, or throws if the user has not approved them. */
export async function approvedServers(
  context: Context,
  { environment, mcp_config }: Pick<Recipe, 'environment' | 'mcp_config'>,
): Promise<McpServers> {
  if (environment !== 'mcp') return {}
  const { servers, shown, approved } = await inspect(context, mcp_config!)
  if (approved) return servers
  throw new WhetstoneError(
    'not_approved',
    `${mcp_config} would start or contact: ${shown.map(({ starts }) => starts).join('; ')}`,
    `If you trust that, agree to it with \`whetstone agent tools ${mcp_config} --yes\`, or add \`--yes\` to \`train\`.`,
  )
}
