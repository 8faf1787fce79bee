/// <reference types="vite/types/importMeta.d.ts" />
import { type BuiltInEnvironment, isBuiltIn } from '../contract/environments'
import type { OpenProvider } from './environment'

/** Vite gathers these files at build time. Each is loaded only when it is used, since their libraries are large. */
const providers = import.meta.glob<OpenProvider>('./*/provider.ts', { import: 'openProvider' })

export function loadBuiltIn(name: BuiltInEnvironment): Promise<OpenProvider> {
  const path = `./${name.replaceAll('_', '-')}/provider.ts`
  if (!providers[path]) throw new Error(`The environment ${name} has no file ${path}.`)
  return providers[path]()
}

export const openProvider: OpenProvider = async (settings, judge) => {
  const { environment } = settings
  const open = isBuiltIn(environment) ? await loadBuiltIn(environment) : (await import('./module')).openUserModule
  return open(settings, judge)
}
