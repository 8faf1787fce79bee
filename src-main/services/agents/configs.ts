/** The MCP configurations that the user has pasted or trained with, for the wizard to offer again. */
import { existsSync } from 'node:fs'
import { readdir, readFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import type { EarlierConfig } from '../../contract/agent'
import { relocateShippedPath } from '../../formats/installation'
import { configFolder, describeServers, EXAMPLE_CONFIG, readConfig, writePrivately } from '../../rl/host/mcp-config'
import type { Context } from '../../runtime/context'
import { listRuns } from '../../store/runs'

/** What is in the wizard's text box. It may hold API keys, so it is kept here and not in the browser's storage. */
const unfinishedFile = (context: Context) => join(configFolder(context), 'unfinished.txt')

export const keepUnfinished = (context: Context, text: string) => writePrivately(unfinishedFile(context), text)

export const readUnfinished = async (context: Context) =>
  existsSync(unfinishedFile(context)) ? readFile(unfinishedFile(context), 'utf8') : ''

async function pastedConfigs(context: Context) {
  const folder = configFolder(context)
  const names = existsSync(folder) ? (await readdir(folder)).filter((name) => name.endsWith('.json')) : []
  return Promise.all(
    names.map(async (name) => {
      const mcp_config = join(folder, name)
      return { fields: { mcp_config }, used_at: (await stat(mcp_config)).mtime.toISOString() }
    }),
  )
}

/** Lists those that can still be read, newest first. Each has the choice of tools of the latest run that used it. */
export async function earlierConfigs(context: Context): Promise<EarlierConfig[]> {
  const trained = listRuns(context.db)
    .flatMap(({ recipe: { environment, mcp_config, tools, mcp_folder, mcp_reset }, created_at }) =>
      environment === 'mcp' && mcp_config
        ? { fields: { mcp_config: relocateShippedPath(mcp_config), tools, mcp_folder, mcp_reset }, used_at: created_at }
        : [],
    )
    .sort((one, other) => one.used_at.localeCompare(other.used_at))
  const latest = new Map([...(await pastedConfigs(context)), ...trained].map((use) => [use.fields.mcp_config, use]))
  latest.delete(EXAMPLE_CONFIG)

  const found = await Promise.allSettled(
    [...latest].map(async ([path, use]) => ({ ...use, servers: describeServers(await readConfig(path)) })),
  )
  return found
    .flatMap((result) => (result.status === 'fulfilled' ? result.value : []))
    .sort((one, other) => other.used_at.localeCompare(one.used_at))
}
