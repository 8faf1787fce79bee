/** Sorts runs into groups whose scores measure the same thing, and so may share a chart or a row of a table. */
import { Selection } from '@contract/grid'
import { methods } from '@contract/methods'
import type { Recipe } from '@contract/recipe'
import type { Run } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { fileName } from '../../api/files'
import { plural } from '../../components/format'
import { hasEffect } from '../run/applies'

/** Something that a score depends on. Scores are alike when all their `value`s are, and `words` tell them apart. */
interface Aspect {
  value: unknown
  words: string
}

export interface Group<Member extends Run> {
  runs: Member[]
  /** What sets this group's score apart from the others', such as ", 4 steps ahead". Empty if nothing needs to. */
  suffix: string
}

/** A forecaster's errors are in the units of its data, and depend on which cells and times are held out. */
export function frameAspects(recipe: Recipe): Aspect[] {
  const { variables, region, depths, coarsen, dates } = Selection.parse(recipe)
  const period = recipe.eval_data ?? [dates?.some((date) => date !== null) ? dates : null, recipe.eval_fraction]
  return [
    { value: recipe.data, words: `on ${fileName(recipe.data)}` },
    { value: [variables, region, depths, coarsen, period], words: '' },
  ]
}

/** A reward belongs to its environment, and a loss to its formula and to how far ahead a forecaster predicts. */
export function scoreAspects(recipe: Recipe): Aspect[] {
  const { mainScore, hasLanguageModel } = traitsOf(recipe)
  const teacher = hasEffect('teacher', recipe) ? recipe.teacher! : ''
  const taught = { value: teacher, words: teacher && `against ${fileName(teacher)}` }
  if (mainScore === 'reward')
    return [{ value: recipe.environment, words: `in ${fileName(recipe.environment)}` }, taught]
  const loss = hasEffect('loss', recipe) ? recipe.loss : ''
  const objective = [
    { value: recipe.method, words: methods[recipe.method].label },
    { value: loss, words: loss },
    taught,
  ]
  if (hasLanguageModel) return objective
  const ahead = { value: recipe.rollout_steps, words: `${plural(recipe.rollout_steps, 'step')} ahead` }
  return [...objective, ahead, ...frameAspects(recipe)]
}

/** Groups the runs by their aspects. `labelOf` names the runs of a group that has no words to set it apart. */
export function groupAlike<Member extends Run>(
  runs: Member[],
  aspectsOf: (recipe: Recipe) => Aspect[],
  labelOf: (run: Member) => string,
): Group<Member>[] {
  const keyOf = ({ recipe }: Run) => JSON.stringify(aspectsOf(recipe).map(({ value }) => value))
  const groups = [...new Set(runs.map(keyOf))].map((key) => runs.filter((run) => keyOf(run) === key))
  const words = groups.map(([first]) => aspectsOf(first!.recipe).map((aspect) => aspect.words))
  const telling = words.map((own) =>
    own.filter((word) => word && !words.every((other) => other.includes(word))).join(', '),
  )
  return groups.map((members, index) => {
    const isUnique = telling[index] && telling.filter((other) => other === telling[index]).length === 1
    const name = isUnique ? telling[index] : members.map(labelOf).join(' and ')
    return { runs: members, suffix: groups.length > 1 ? `, ${name}` : '' }
  })
}
