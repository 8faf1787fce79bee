/** The steps of judging two contenders blind. Each pair of a comparison keeps its own verdicts. */
import { changeSetup, changeShown, type Comparison, comparisons, type Judging, type Setup } from './state'

const isOf = ({ pair }: Judging, wanted: Judging['pair']) => wanted.every((contender) => pair.includes(contender))

/** The judging of two contenders, whichever of them was named first. */
export const findJudging = ({ judgings }: Comparison, pair: Judging['pair']) =>
  judgings.find((judging) => isOf(judging, pair))

function put({ judgings }: Comparison, judging: Judging): void {
  changeShown({ judgings: [judging, ...judgings.filter((other) => !isOf(other, judging.pair))] })
}

export function judgeAfresh(comparison: Comparison, pair: Judging['pair']): void {
  const { prompts, replies } = comparison
  const rounds = prompts
    .map((_, prompt) => ({ prompt, swapped: Math.random() < 0.5 }))
    .filter(({ prompt }) => replies[pair[0]]![prompt]!.text !== replies[pair[1]]![prompt]!.text)
  put(comparison, { pair, rounds, verdicts: [], ended: rounds.length === 0 })
}

/** Goes on from the first round that has no verdict, or shows the result if there is none. */
export function judge(comparison: Comparison, pair: Judging['pair']): void {
  const earlier = findJudging(comparison, pair)
  if (!earlier) return judgeAfresh(comparison, pair)
  // Each reply stays on its side when the pair is named the other way round, so that the verdicts keep their meaning.
  const isReversed = earlier.pair[0] !== pair[0]
  const rounds = earlier.rounds.map(({ prompt, swapped }) => ({ prompt, swapped: swapped !== isReversed }))
  put(comparison, { ...earlier, pair, rounds, ended: earlier.verdicts.length === rounds.length })
}

export function record(comparison: Comparison, verdicts: Judging['verdicts']): void {
  const judging = comparison.judgings[0]!
  put(comparison, { ...judging, verdicts, ended: verdicts.length === judging.rounds.length })
}

export function undo(comparison: Comparison): void {
  record(comparison, comparison.judgings[0]!.verdicts.slice(0, -1))
}

export function finish(comparison: Comparison): void {
  const [judging, ...others] = comparison.judgings
  if (judging!.verdicts.length > 0) put(comparison, { ...judging!, ended: true })
  else changeShown({ judgings: others.map((other) => ({ ...other, ended: true })) })
}

/** Sets the page up for other contenders. A judging that is under way is put aside, or it would pass for theirs. */
export function turnTo(change: Partial<Setup>): void {
  const [shown] = comparisons.get()
  if (shown?.judgings[0]?.ended === false) finish(shown)
  changeSetup(change)
}

/** Returns the rounds that were not ties, each with the indices of its winner and loser. */
export function decidedRounds({ pair, rounds, verdicts }: Judging) {
  return verdicts.flatMap((verdict, index) => {
    const { prompt, swapped } = rounds[index]!
    const [winner, loser] = (verdict === 'left') !== swapped ? pair : [pair[1], pair[0]]
    return verdict === 'tie' ? [] : { prompt, winner, loser }
  })
}
