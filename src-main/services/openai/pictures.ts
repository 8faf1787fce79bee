/** The pictures of a request. They come only as data: URLs, so a client can make the server fetch or read nothing. */
import { addAbortListener } from 'node:events'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { isBadInput, toFailure } from '../../contract/errors'
import { isRawText } from '../../contract/methods'
import type { Picture } from '../../contract/picture'
import type { Context } from '../../runtime/context'
import { scratchFolder } from '../../runtime/scratch'
import { WarmWorker } from '../../runtime/warm-worker'
import { withEncoder } from '../tasks/picture-prompts'
import { ApiError, invalidValue } from './errors'
import { fields } from './fields'
import type { ServedModel } from './served-model'

const MAX_PICTURES = 16
const DATA_URL = /^data:[^,]{0,200};base64,/i

export const ImageUrl = fields({
  url: z
    .string()
    .regex(
      DATA_URL,
      "This server fetches no address and opens no file. Send the picture's bytes, as data:image/png;base64,…",
    ),
  /** It has no effect, since a run sees each picture at the size that it was trained on. */
  detail: z.string().default('auto'),
})

/** A picture as it was sent, and the field that holds it. */
export interface SentPicture {
  param: string
  url: string
  detail: string
}

/** The checked pictures of a request, by their fields. */
export type Received = ReadonlyMap<string, Picture>

/** Blames a field for a failure that is the fault of the input. */
const blaming = (code: string, param: string) => (error: unknown) => {
  const failure = toFailure(error)
  throw isBadInput(failure) ? new ApiError(400, code, `${failure.message} ${failure.hint}`, param) : error
}

export class PictureReceiver {
  private readonly reader: WarmWorker<'reader'>

  constructor(private readonly context: Context) {
    this.reader = new WarmWorker(context.supervisor, 'reader')
  }

  /** Checks the pictures, and that the model can see them. Their files are deleted once `closed` is aborted. */
  async receive(sent: SentPicture[], given: ServedModel, closed: AbortSignal) {
    const pictures = new Map<string, Picture>()
    if (sent.length === 0) return { served: given, pictures }
    if (sent.length > MAX_PICTURES)
      throw invalidValue('messages', `A request may have ${MAX_PICTURES} pictures, and this has ${sent.length}.`)
    const call = { signal: closed, report: () => {}, raw: isRawText(given.run?.recipe.method) }
    const served = await withEncoder(this.context, given, call).catch(blaming('unsupported_parameter', sent[0]!.param))

    const folder = await scratchFolder(this.context.home)
    addAbortListener(closed, () => void Promise.resolve(folder[Symbol.asyncDispose]()).catch(console.error))
    for (const [index, { param, url }] of sent.entries()) {
      const path = join(folder.path, String(index))
      await writeFile(path, url.replace(DATA_URL, ''), { encoding: 'base64', signal: closed })
      const checked = this.reader.use((worker) => worker.call('addPicture', { path, name: param }, { signal: closed }))
      pictures.set(param, await checked.catch(blaming('invalid_image', param)))
    }
    return { served, pictures }
  }
}
