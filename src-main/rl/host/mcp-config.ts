/** Reads, saves and describes MCP configurations. */
import { readFile, stat, writeFile } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import type { McpReview } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import { isSecretName, McpServer, type McpServers } from '../../contract/mcp'
import { writeAtomically } from '../../formats/atomic'
import { installedPath } from '../../formats/installation'
import { isObject, parseJson } from '../../formats/json'
import { attempt, quoted, RowProblem } from '../../formats/row-problem'
import { sha256OfText } from '../../formats/sha256'
import { decodeText } from '../../formats/text'
import type { Context } from '../../runtime/context'
import { checkFile } from '../../runtime/disk'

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

export async function readConfig(given: string): Promise<McpServers> {
  const path = await checkFile(given)
  checkSize((await stat(path)).size, path)
  return parseConfig(await decodeText(path, await readFile(path)), path, dirname(path))
}

export const configFolder = ({ home }: Context) => join(home.root, 'mcp')

/** Writes a configuration's text. It may hold API keys, so only its owner can read the file. */
export async function writePrivately(path: string, text: string): Promise<void> {
  checkSize(text.length, 'The configuration')
  await writeAtomically(path, (temporary) => writeFile(temporary, text, { mode: 0o600 }))
}

/** Saves a pasted configuration and returns its path. */
export async function saveConfig(context: Context, text: string): Promise<string> {
  checkSize(text.length, 'The configuration')
  parseConfig(text, 'The configuration', context.home.root)
  const path = join(configFolder(context), `${sha256OfText(text).slice(0, 12)}.json`)
  await writePrivately(path, text)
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
    ([key, value]) => `${shellWord(key)}=${isSecretName(key) ? '…' : shellWord(value)}`,
  )
  return [...variables, ...[server.command, ...server.args].map(shellWord)].join(' ')
}

export function describeServers(servers: McpServers): McpReview['servers'] {
  return Object.entries(servers).map(([name, server]) => ({
    name,
    starts: describe(server),
    folder: 'cwd' in server ? server.cwd : null,
  }))
}
