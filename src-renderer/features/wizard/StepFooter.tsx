import { ArrowLeft } from 'lucide-react'
import type { ReactNode } from 'react'
import { Button } from '../../components/Button'
import { updateDraft, type WizardStep } from './draft'

/** Stays in view, with the way back on the left and the way on at the right. */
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
