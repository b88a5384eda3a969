# Needs snakemake-executor-plugin-slurm. Slurm's default account and partition apply, unless you name others:
#   --default-resources slurm_account=NAME slurm_partition=NAME
executor: slurm
jobs: 200
retries: 5 # A job that is pre-empted, or runs out of time, resumes.
rerun-incomplete: true
keep-going: true
latency-wait: 60
