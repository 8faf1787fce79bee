/** What the two hosts of the renderer add to the services' calls: ways to choose files, and to carry events. */
import { z } from 'zod'
import { AppEvent, calls } from './channels'
import { type CallMap, Reply, type Request } from './protocol'

/** What the desktop's menu or a notice asks of the page: a screen, a run, or to open a file of data. */
export const MenuCommand = z.union([
  z.enum(['wizard', 'runs', 'compare', 'models', 'settings', 'open']),
  z.object({ run: z.string() }),
])
export type MenuCommand = z.infer<typeof MenuCommand>

/** Everything that a host sends to the renderer. */
export const HostMessage = z.union([
  Reply,
  z.object({ type: z.literal('event'), event: AppEvent }),
  z.object({ type: z.literal('command'), command: MenuCommand }),
])
export type HostMessage = z.infer<typeof HostMessage>

/** What a person is choosing: a file of examples, a GGUF file, an adapter, a Hugging Face folder, one of an agent's files, a folder of data, or where to store. */
export const Wanted = z.enum([
  'data',
  'model',
  'folder',
  'config',
  'module',
  'workspace',
  'datasets',
  'adapter',
  'storage',
])
export type Wanted = z.infer<typeof Wanted>

const Place = z.object({ name: z.string(), path: z.string() })

export const Listing = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  /** Folders first. `bytes` is null for a folder. */
  entries: z.array(Place.extend({ bytes: z.number().nullable() })),
  /** How many entries were left off the end of a very large folder. */
  omitted: z.number(),
  /** The file that `path` named, when it was not a folder. The listing is then of the file's folder. */
  file: z.string().nullable(),
})
export type Listing = z.infer<typeof Listing>

export const webCalls = {
  ...calls,
  /** Lists a folder on the server. Without `path`, it is the folder that the server was started in. */
  'files.list': { input: z.object({ path: z.string().optional() }), output: Listing },
} satisfies CallMap
export type WebCalls = typeof webCalls

/** The largest file that the web host takes as an upload. A file already on the server can be of any size. */
export const uploadLimitBytes = 4_000_000_000
export const Upload = z.object({ path: z.string() })

/** `path` is null when the person cancelled. */
const Choice = z.object({ path: z.string().nullable() })

export const desktopCalls = {
  ...calls,
  'dialogs.open': { input: z.object({ wanted: Wanted }), output: Choice },
  /** The dialog itself asks before a file is replaced. */
  'dialogs.save': { input: z.object({ name: z.string() }), output: Choice },
  'files.reveal': { input: z.object({ path: z.string() }), output: z.object({}) },
} satisfies CallMap
export type DesktopCalls = typeof desktopCalls

/** All that the desktop's preload script gives the page, as `window.whetstone`. */
export interface DesktopBridge<DroppedFile> {
  send(request: Request): void
  listen(listener: (message: unknown) => void): void
  /** Empty for a file that is not on disk, such as one dragged out of an archive or an email. */
  pathOf(file: DroppedFile): string
}
