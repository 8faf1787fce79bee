import { type BuiltInEnvironment, isBuiltIn } from '../contract/agent'
import type { OpenProvider } from './environment'

/** Each is loaded only when it is used, since their libraries are large. */
const builtIn: Record<BuiltInEnvironment, () => Promise<OpenProvider>> = {
  math: async () => (await import('./math')).math,
  code_review: async () => (await import('./code-review/code-review')).codeReview,
  mcp: async () => (await import('./mcp/mcp')).mcp,
  scienceworld: async () => (await import('./scienceworld/scienceworld')).scienceWorld,
}

export const openProvider: OpenProvider = async (settings, judge) => {
  const { environment } = settings
  const open = isBuiltIn(environment) ? await builtIn[environment]() : (await import('./module')).ownModule
  return open(settings, judge)
}
