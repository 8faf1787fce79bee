import type { pictureCalls } from '../contract/calls/pictures'
import type { Handlers } from '../contract/protocol'
import type { Context } from '../runtime/context'
import { WarmWorker } from '../runtime/warm-worker'

/** A screen asks for many thumbnails in a row, so one reader makes them all. */
export function pictureHandlers({ supervisor }: Context): Handlers<typeof pictureCalls> {
  const reader = new WarmWorker(supervisor, 'reader')
  return {
    'pictures.add': (input, { signal }) => reader.use((worker) => worker.call('addPicture', input, { signal })),
    'pictures.thumbnail': (input, { signal }) => reader.use((worker) => worker.call('thumbnail', input, { signal })),
  }
}
