import { MAX_EPOCHS, type Recipe } from '@contract/recipe'
import { FEW_STEPS, shortRunAdvice } from '@contract/short-run'
import { Button } from '../../components/Button'
import { Notice } from '../../components/Notice'

/** Twice the least that is advised, so that the offer is clear of the line. */
const OFFERED_STEPS = 2 * FEW_STEPS

interface ShortRunProps {
  recipe: Recipe
  steps: number
  onPasses: (passes: number) => void
}

/** Warns of a run with too few steps to change a model's replies, and offers enough passes. */
export function ShortRun({ recipe, steps, onPasses }: ShortRunProps) {
  const advice = shortRunAdvice(recipe, steps)
  // A run that ends at its step limit is as short as it was asked to be.
  if (!advice || steps === recipe.max_steps) return null
  const passes = Math.min(MAX_EPOCHS, Math.ceil((OFFERED_STEPS * recipe.epochs) / steps))
  return (
    <Notice tone="warning" title={advice}>
      <Button onClick={() => onPasses(passes)}>Use {passes} passes</Button>
    </Notice>
  )
}
