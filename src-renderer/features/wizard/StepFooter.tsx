import { ArrowLeft } from 'lucide-react'
import type { ReactNode } from 'react'
import { Button } from '../../components/Button'
import { updateDraft, type WizardStep } from './draft'

/** A wizard step's sticky footer, with Back on the left and the step's own buttons on the right. */
export function StepFooter({ back, children }: { back?: WizardStep; children: ReactNode }) {
  return (
    <footer className="step-footer row">
      {back && (
        <Button variant="quiet" icon={ArrowLeft} onClick={() => updateDraft({ step: back })}>
          Back
        </Button>
      )}
      <span className="grow" />
      {children}
    </footer>
  )
}
