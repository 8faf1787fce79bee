/** Runs MCP servers on a copy of a folder. Paths are translated both ways, so the agent sees only the original's. */
import { existsSync, realpathSync, statSync } from 'node:fs'
import { cp, mkdtemp, readdir, realpath, rm, stat } from 'node:fs/promises'
import { homedir } from 'node:os'
import { isAbsolute, join, relative, resolve } from 'node:path'
import type { ToolCall } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import type { McpServer, McpServers } from '../../contract/mcp'
import { isObject, type Json } from '../../formats/json'
import { Connection } from './connection'
import type { Session } from './sessions'

/** The folder is copied for each episode, so its size is limited. */
const LIMITS = { files: 10_000, bytes: 256e6 }

export async function checkFolder(folder: string): Promise<void> {
  const found = { files: 0, bytes: 0 }
  const waiting = [folder]
  for (const parent of waiting) {
    for (const name of await readdir(parent)) {
      const stats = await stat(join(parent, name))
      if (stats.isDirectory()) waiting.push(join(parent, name))
      found.bytes += stats.size
      if (++found.files <= LIMITS.files && found.bytes <= LIMITS.bytes) continue
      const message = `${folder} is too large to copy for each episode: the limit is ${LIMITS.files} files and ${LIMITS.bytes / 1e6} MB.`
      throw new WhetstoneError('limit_exceeded', message, 'Train on a small sample of it.')
    }
  }
}

/**
 * Parses an argument or an environment variable as a path, and resolves symlinks. `option` is any `--name=` prefix.
 * Returns undefined if the text is neither an existing path nor an absolute one.
 */
function pathIn(text: string, cwd: string): { option: string; path: string } | undefined {
  const [, option = '', given = ''] = /^(-[\w-]+=)?(.*)$/s.exec(text)!
  const path = resolve(
    cwd,
    given.replace(/^~(?=$|[/\\])/, () => homedir()),
  )
  if (given !== '' && existsSync(path)) return { option, path: realpathSync(path) }
  return isAbsolute(given) ? { option, path } : undefined
}

const isWithin = (folder: string, path: string) =>
  !/^\.\.($|[/\\])/.test(relative(folder, path)) && !isAbsolute(relative(folder, path))

/** Points each argument, variable and working directory that lies within `folder` at the copy. */
function redirect(servers: McpServers, folder: string, copy: string): McpServers {
  const entries = Object.entries(servers).map(([name, server]): [string, McpServer] => {
    if ('url' in server) return [name, server]
    const moved = (text: string): string => {
      const named = pathIn(text, server.cwd)
      return named && isWithin(folder, named.path) ? named.option + join(copy, relative(folder, named.path)) : text
    }
    const env = Object.fromEntries(Object.entries(server.env).map(([key, value]) => [key, moved(value)]))
    return [name, { ...server, args: server.args.map(moved), env, cwd: moved(server.cwd) }]
  })
  return Object.fromEntries(entries)
}

/**
 * Checks a server that has writing tools. Throws if it could reach the original folder, and returns a warning for each
 * other folder that it is given.
 */
export function checkConfined(name: string, server: McpServer, given: string): string[] {
  const folder = realpathSync(given)
  const pathsIn = (texts: string[]) =>
    'url' in server ? [] : texts.flatMap((text) => pathIn(text, server.cwd)?.path ?? [])
  const [args, variables] = 'url' in server ? [[], []] : [pathsIn(server.args), pathsIn(Object.values(server.env))]
  const outside = args.filter(
    (path) => !isWithin(folder, path) && statSync(path, { throwIfNoEntry: false })?.isDirectory(),
  )
  if (
    outside.some((path) => isWithin(path, folder)) ||
    ![...args, ...variables].some((path) => isWithin(folder, path))
  ) {
    const message = `The server "${name}" is not given just ${given}, so its tools would not keep to the copy.`
    throw new WhetstoneError(
      'bad_environment',
      message,
      'Set `mcp_folder` to the folder that it is given, or switch off its tools that change things.',
    )
  }
  return outside.map(
    (path) => `The server "${name}" is also given ${path}, which is not copied. Changes there are not undone.`,
  )
}

function replaceIn(value: Json, from: string, to: string): Json {
  if (typeof value === 'string') return value.replaceAll(from, () => to)
  if (Array.isArray(value)) return value.map((item) => replaceIn(item, from, to))
  return isObject(value)
    ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replaceIn(item, from, to)]))
    : value
}

export async function openOnCopy(
  servers: McpServers,
  seconds: number,
  folder: string,
  scratch: string,
): Promise<Session> {
  const copy = await realpath(await mkdtemp(join(scratch, 'episode-')))
  const remove = () => rm(copy, { recursive: true, force: true, maxRetries: 3 })
  try {
    // Dereference symlinks, since a copied link could lead back to the original.
    await cp(folder, copy, { recursive: true, dereference: true, preserveTimestamps: true })
    const connection = await Connection.open(redirect(servers, await realpath(folder), copy), seconds)
    return {
      tools: connection.tools,
      async call(call) {
        const result = await connection.call({
          ...call,
          arguments: replaceIn(call.arguments, folder, copy) as ToolCall['arguments'],
        })
        const restored = (text: string) => text.replaceAll(copy, () => folder)
        const parts = result.parts?.map((part) => (typeof part === 'string' ? restored(part) : part))
        return { ...result, text: restored(result.text), parts }
      },
      close: () => connection.close().then(remove),
    }
  } catch (error) {
    await remove()
    throw error
  }
}
