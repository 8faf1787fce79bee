import { realpath } from 'node:fs/promises'
import type { Calls } from '../../contract/channels'
import { type Preferences, Reclaimable } from '../../contract/preferences'
import type { Handlers } from '../../contract/protocol'
import { deleteToken, saveToken, tokenSource } from '../../hub/token'
import type { Context } from '../../runtime/context'
import { diskUsage } from '../../runtime/disk'
import { chooseHome, defaultHome } from '../../runtime/home'
import { listExports, removeExport } from './exports'
import { deleteItem, findReclaimable } from './reclaimable'

export function settingsHandlers(context: Context): Pick<Handlers<Calls>, Extract<keyof Calls, `settings.${string}`>> {
  const { home } = context

  async function show(): Promise<Preferences> {
    // Any of these may be a link to another disk.
    const sizeOf = async (...folders: string[]) => {
      let total = 0
      for (const folder of folders) total += (await diskUsage(await realpath(folder).catch(() => folder))).bytes
      return total
    }
    const reclaimable = { leftovers: 0, checkpoints: 0, datasets: 0, features: 0 }
    for (const kind of Reclaimable.options)
      for (const { path } of await findReclaimable(context, kind)) reclaimable[kind] += (await diskUsage(path)).bytes
    const isFixed = Boolean(process.env.WHETSTONE_HOME)
    return {
      home: home.root,
      next_home: isFixed || defaultHome() === home.root ? null : defaultHome(),
      can_choose_home: !isFixed,
      used: {
        models: await sizeOf(home.models),
        runs: await sizeOf(home.runs),
        datasets: await sizeOf(home.datasets, home.pictures),
        exports: await sizeOf(home.exports),
        other: await sizeOf(home.database, home.downloads, home.uploads, home.scratch, home.logs),
      },
      clutter: reclaimable,
      token: tokenSource(home),
    }
  }

  return {
    'settings.show': show,
    'settings.home': ({ path }) => chooseHome(path).then(show),
    'settings.token': ({ token }) => (token === null ? deleteToken(home) : saveToken(home, token)).then(show),
    'settings.exports': async () => ({ exports: await listExports(context) }),
    'settings.removeExport': ({ name }) => removeExport(context, name).then(() => ({})),
    async 'settings.clean'({ kinds }) {
      let freed = 0
      for (const kind of kinds) for (const item of await findReclaimable(context, kind)) freed += await deleteItem(item)
      return { freed }
    },
  }
}
