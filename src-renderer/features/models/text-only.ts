import type { Model } from '@contract/model'

/** Why a model with no mmproj cannot be given pictures, and what to do instead. */
export const whyTextOnly = ({ name, mmproj_note }: Model): [reason: string, advice: string] => [
  `${name} reads only text, so it cannot see pictures.`,
  mmproj_note ?? 'It has no picture encoder. Choose a model that is marked “Reads pictures”.',
]
