/** The message that is being written, with its pictures. It outlasts a reload. */
import { WhetstoneError } from '@contract/errors'
import { pasteLimitBytes } from '@contract/hosts'
import { Picture } from '@contract/picture'
import { z } from 'zod'
import { call, desktop } from '../../api/connection'
import { pathOfFile } from '../../api/files'
import { SavedStore } from '../../api/saved-store'
import { memoizeByKey, Store } from '../../api/store'
import { Task, type TaskOptions } from '../../api/task'

const MAX_PICTURES = 16

const Written = z.object({ text: z.string(), pictures: z.array(Picture) })
const blank = { text: '', pictures: [] }

/** A picture from the clipboard is not on disk, so the desktop app hands over its bytes as a `data:` URL. */
async function sourceOf(file: File, options: TaskOptions): Promise<string> {
  if (!desktop || desktop.pathOf(file) || file.size > pasteLimitBytes) return pathOfFile(file, options)
  const reader = new FileReader()
  await new Promise((ended) => ((reader.onloadend = ended), reader.readAsDataURL(file)))
  return typeof reader.result === 'string' ? reader.result : pathOfFile(file, options)
}

export class MessageDraft extends SavedStore<z.infer<typeof Written>> {
  readonly adding = new Task<void>()
  private waiting: File[] = []

  constructor(key: string) {
    super(`whetstone.message.${key}`, Written, blank)
  }

  change(change: Partial<z.infer<typeof Written>>): void {
    this.set({ ...this.get(), ...change })
  }

  clear(): void {
    this.set(blank)
  }

  /** Adds pictures, after any that are still being read. `refusal` says why the model cannot be given them. */
  attach(files: File[], refusal?: WhetstoneError): void {
    this.waiting = this.adding.get().status === 'working' ? [...this.waiting, ...files] : files
    this.adding.start(async (options) => {
      if (refusal) throw refusal
      if (this.get().pictures.length + this.waiting.length > MAX_PICTURES)
        throw new WhetstoneError('limit_exceeded', `A message can have ${MAX_PICTURES} pictures.`, 'Choose fewer.')
      for (const file of this.waiting) {
        const input = { path: await sourceOf(file, options), name: file.name, keep: true }
        const picture = await call('pictures.add', input, { signal: options.signal })
        options.signal.throwIfAborted()
        this.waiting = this.waiting.slice(1)
        this.change({ pictures: [...this.get().pictures, picture] })
      }
    })
  }
}

export const messageDraftOf = memoizeByKey((key) => new MessageDraft(key))

/** Gives pictures that are dropped on the window to the message on screen. It is null while there is none. */
export const attachToMessage = new Store<((files: File[]) => void) | null>(null)
