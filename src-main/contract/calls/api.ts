import { z } from 'zod'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Nothing } from './common'

export const Port = z.int().min(0).max(65535)

/** A host's OpenAI-compatible server. `url` is a client's base address, and `models` are the names to ask for. */
export const ApiServer = z.object({ url: z.string(), key: z.string(), models: z.array(z.string()) })
export type ApiServer = z.infer<typeof ApiServer>

/** `server` is null while the host serves nothing. */
const ApiState = z.object({ server: ApiServer.nullable() })

export const apiCalls = {
  'api.show': { input: Nothing, output: ApiState },
  /** Serves the targets, beside any that are served already. If one of them cannot be loaded, none is added. */
  'api.start': {
    input: z.object({ targets: z.array(z.string().min(1)).min(1), port: Port.optional() }),
    update: Progress,
    output: ApiServer,
  },
  /** Stops serving one model, and ends its requests. The server closes with its last model. */
  'api.stop': { input: z.object({ model: z.string() }), output: ApiState },
  /** Replaces the home's key. The old one stops working at once, in every host. */
  'api.replaceKey': { input: Nothing, output: ApiState },
} satisfies CallMap
