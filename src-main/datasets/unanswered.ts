/** Keeps count of a file's prompts that have no answer, and decides which of them are trained on. */
import { basename } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import { chooseHeldOut } from './held-out'
import { counted } from './task/wording'

export class UnansweredPrompts {
  /** For each, the fingerprint of its tokens and the key of its text. */
  private readonly prompts: { fingerprint: number; key: number }[] = []

  add(fingerprint: number, key: number): void {
    this.prompts.push({ fingerprint, key })
  }

  get fingerprints(): number[] {
    return this.prompts.map(({ fingerprint }) => fingerprint)
  }

  /** Chooses some to hold out, for data that has too few answers to hold any of those out. */
  chooseHeldOut(fraction: number, seed: number): Set<number> {
    return chooseHeldOut(this.fingerprints, fraction, seed)
  }

  /** The fingerprints of those that ask what a held-out row asks, given the keys of the held-out prompts. */
  repeating(heldOutKeys: number[]): number[] {
    const held = new Set(heldOutKeys)
    return this.prompts.flatMap(({ fingerprint, key }) => (held.has(key) ? fingerprint : []))
  }

  /** `name` stands for their file in the sentence. */
  note(name: string): string | false {
    const { length } = this.prompts
    const [has, them] = length === 1 ? ['has', 'it'] : ['have', 'them']
    return (
      length > 0 && `${counted(length, 'prompt')} of ${name} ${has} no answer, so the teacher answers ${them} first.`
    )
  }
}

export function picturesForTeacher(path: string): WhetstoneError {
  const message = `${basename(path)} has pictures, and a teacher reads only text.`
  return new WhetstoneError('bad_data', message, 'Set `method` to sft, or leave their column out with `ignore`.')
}
