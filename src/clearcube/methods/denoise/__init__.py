"""Methods of the job `denoise`."""
