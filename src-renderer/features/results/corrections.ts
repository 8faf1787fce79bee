/** The answers that the user has corrected among each run's held-out rows. They survive a reload. */
import { Place } from '@contract/dataset'
import type { ScoredRow } from '@contract/results'
import type { TaskKind } from '@contract/task'
import { z } from 'zod'
import { onEvent } from '../../api/connection'
import { SavedStore } from '../../api/saved-store'
import { useStore } from '../../api/store'
import { wording } from './wording'

/** `was` is the answer that the row has in the data. */
const Correction = z.object({ place: Place, answer: z.string(), was: z.string() })
export type Correction = z.infer<typeof Correction>

export const corrections = new SavedStore('whetstone.corrections', z.record(z.string(), z.array(Correction)), {})

const NONE: Correction[] = []
export const useCorrections = (run: string) => useStore(corrections)[run] ?? NONE

export const placeKey = ({ file = '', row }: Correction['place']) => `${row} ${file}`

/** Gives a row another answer. Giving it the answer that it has in the data withdraws the correction. */
export function correct(run: string, row: ScoredRow, answer: string): void {
  const all = corrections.get()
  const others = (all[run] ?? []).filter(({ place }) => placeKey(place) !== placeKey(row.place))
  corrections.set({
    ...all,
    [run]: answer === row.answer ? others : [...others, { place: row.place, answer, was: row.answer }],
  })
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text)
    return true
  } catch {
    return false
  }
}

/** Says why a correction cannot be saved, or returns undefined if it can. */
export function faultOf({ answer, was }: Omit<Correction, 'place'>, kind: TaskKind): string | undefined {
  if (!answer.trim()) return 'An answer cannot be empty.'
  return wording[kind].isJson && isJson(was) && !isJson(answer) ? 'This is not valid JSON yet.' : undefined
}

export function discardCorrections(run: string): void {
  corrections.set(Object.fromEntries(Object.entries(corrections.get()).filter(([id]) => id !== run)))
}

onEvent((event) => {
  if (event.name === 'run.removed' && event.run in corrections.get()) discardCorrections(event.run)
})
