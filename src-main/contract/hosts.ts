/** What the desktop and web hosts offer the renderer on top of the services' calls: file pickers and events. */
import { z } from 'zod'
import { AppEvent, calls } from './channels'
import { Progress } from './progress'
import { type CallMap, Reply, type Request } from './protocol'

/** A command from the desktop's menu or a notification: show a screen, show a run, or `open` a data file. */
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

/**
 * What a file picker is opened for. `data` is a data file and `datasets` a folder of them. `model` is a GGUF file, and
 * `folder` a Hugging Face model folder. For an agent, `config` is an MCP configuration, `module` an environment, and
 * `workspace` the recipe's `mcp_folder`. `storage` is the home folder.
 */
export const PickerKind = z.enum([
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
export type PickerKind = z.infer<typeof PickerKind>

const NamedPath = z.object({ name: z.string(), path: z.string() })

/** The contents of a folder on the web host's machine, for the browser's file picker. */
export const Listing = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  /** Folders first. `bytes` is null for a folder. */
  entries: z.array(NamedPath.extend({ bytes: z.number().nullable() })),
  /** How many entries were left off the end of a very large folder. */
  omitted: z.number(),
  /** The file that `path` named, when it was not a folder. The listing is then of the file's folder. */
  file: z.string().nullable(),
})
export type Listing = z.infer<typeof Listing>

/** The most that the web host takes in one upload, of a file or a folder. What is on the server can be of any size. */
export const uploadLimitBytes = 4_000_000_000
export const maxUploadFiles = 100_000
/** The most names in the path of a file within an uploaded folder. */
export const maxUploadDepth = 32
/** The most that can be pasted into the desktop app, where it crosses IPC in one message. */
export const pasteLimitBytes = 50_000_000
/** The name of the folder that is made for pictures or folders that were dropped together. */
export const gatheredName = 'pictures'

/** The web host's reply to an upload, which says where it put the file. */
export const Upload = z.object({ path: z.string() })
/** Names an uploaded folder by a hash of its listing, so that the same folder goes to the same place again. */
const UploadKey = z.object({ key: z.string().regex(/^[\da-f]{24}$/) })

export const webCalls = {
  ...calls,
  /** Lists a folder on the server. Without `path`, it is the folder that the server was started in. */
  'files.list': { input: z.object({ path: z.string().optional() }), output: Listing },
  /** Opens a folder to upload files into. `held` lists the relative paths of those that have already arrived. */
  'uploads.open': {
    input: UploadKey.extend({ bytes: z.int().min(0), files: z.int().min(1).max(maxUploadFiles) }),
    output: Upload.extend({ held: z.array(z.string()) }),
  },
  'uploads.discard': { input: UploadKey, output: z.object({}) },
} satisfies CallMap
export type WebCalls = typeof webCalls

/** The result of a file dialog. `path` is null when the user cancelled. */
const Choice = z.object({ path: z.string().nullable() })

export const desktopCalls = {
  ...calls,
  'dialogs.open': { input: z.object({ wanted: PickerKind }), output: Choice },
  /** The dialog itself asks before a file is replaced. */
  'dialogs.save': { input: z.object({ name: z.string() }), output: Choice },
  'files.reveal': { input: z.object({ path: z.string() }), output: z.object({}) },
  /** Copies files and folders into one temporary folder. */
  'files.gather': { input: z.object({ paths: z.array(z.string()).min(1) }), update: Progress, output: Upload },
} satisfies CallMap
export type DesktopCalls = typeof desktopCalls

/** The whole API that the desktop's preload script exposes to the page, as `window.whetstone`. */
export interface DesktopBridge<DroppedFile> {
  send(request: Request): void
  listen(listener: (message: unknown) => void): void
  /** Returns a dropped file's path, or '' when it is not on disk, as when dragged out of an archive or an email. */
  pathOf(file: DroppedFile): string
}
