/** Servers that work on a copy of a folder. The agent never learns of the copy: paths are translated both ways. */
import { existsSync } from 'node:fs'
import { cp, mkdtemp, readdir, realpath, rm, stat } from 'node:fs/promises'
import { isAbsolute, join, relative, resolve } from 'node:path'
import type { ToolCall } from '../../../contract/agent'
import { WhetstoneError } from '../../../contract/errors'
import type { McpServers } from '../../../contract/mcp'
import { isObject, type Json } from '../../../datasets/files/format'
import { Connection } from './connection'
import type { Session } from './sessions'

/** It is copied for each episode. */
const MOST = { files: 10_000, bytes: 256e6 }

export async function checkFolder(folder: string): Promise<void> {
  const found = { files: 0, bytes: 0 }
  const waiting = [folder]
  for (const parent of waiting) {
    for (const name of await readdir(parent)) {
      const stats = await stat(join(parent, name))
      if (stats.isDirectory()) waiting.push(join(parent, name))
      found.bytes += stats.size
      if (++found.files <= MOST.files && found.bytes <= MOST.bytes) continue
      const message = `${folder} is too large to copy for each episode: the limit is ${MOST.files} files and ${MOST.bytes / 1e6} MB.`
      throw new WhetstoneError('limit_exceeded', message, 'Train on a small sample of it.')
    }
  }
}

/** Changes each argument and variable that names the folder, or something in it. */
function redirect(servers: McpServers, folder: string, copy: string): McpServers {
  const entries = Object.entries(servers).map(([name, server]) => {
    if ('url' in server) return [name, server] as const
    const moved = (text: string): string => {
      const [, option = '', path = ''] = /^(-[\w-]+=)?(.*)$/s.exec(text)!
      const inside = relative(folder, resolve(server.cwd, path))
      const isPath = isAbsolute(path) || (path !== '' && existsSync(resolve(server.cwd, path)))
      return isPath && !inside.startsWith('..') && !isAbsolute(inside) ? option + join(copy, inside) : text
    }
    const env = Object.fromEntries(Object.entries(server.env).map(([key, value]) => [key, moved(value)]))
    return [name, { ...server, args: server.args.map(moved), env, cwd: moved(server.cwd) }] as const
  })
  const redirected = Object.fromEntries(entries)
  if (JSON.stringify(redirected) !== JSON.stringify(servers)) return redirected
  const message = `No server's arguments or variables name ${folder}, so the servers would not use its copy.`
  throw new WhetstoneError('bad_environment', message, 'Set `mcp_folder` to the folder that the configuration names.')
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
    // A link would lead back to the original.
    await cp(folder, copy, { recursive: true, dereference: true, preserveTimestamps: true })
    const connection = await Connection.open(redirect(servers, folder, copy), seconds)
    return {
      tools: connection.tools,
      async call(call) {
        const result = await connection.call({
          ...call,
          arguments: replaceIn(call.arguments, folder, copy) as ToolCall['arguments'],
        })
        return { ...result, text: result.text.replaceAll(copy, () => folder) }
      },
      close: () => connection.close().then(remove),
    }
  } catch (error) {
    await remove()
    throw error
  }
}
