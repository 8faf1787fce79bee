import type { Message } from '../../contract/dataset'
import { partsOf } from '../../contract/picture'

/** In llama.cpp, this text stands for a picture until the prompt is tokenized. */
export const MEDIA_MARKER = '<__media__>'

export const withMediaMarkers = (message: Message) =>
  partsOf(message)
    .map((part) => (typeof part === 'string' ? part : MEDIA_MARKER))
    .join('')
