import type { Run } from '@contract/run'
import { Button } from '../../components/Button'
import { Notice } from '../../components/Notice'
import { viewOf } from '../../components/run-kinds'
import { updateDraft } from './draft'

/**
 * A notice that the draft continues an earlier run, with a button to start afresh instead. `run` is undefined if that
 * run has been deleted.
 */
export function EarlierStage({ run, advice }: { run: Run | undefined; advice: string | undefined }) {
  return (
    <Notice
      tone={run ? 'info' : 'error'}
      title={
        run
          ? `This goes on from “${run.name}”, which stays as it is.`
          : 'The run that this was to go on from has been deleted.'
      }
      detail={advice}
    >
      <Button onClick={() => updateDraft({ from: null })}>{viewOf(run?.recipe ?? {}).startOver}</Button>
    </Notice>
  )
}
