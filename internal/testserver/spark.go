package testserver

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// sparkPrelude defines start_spark, whose session listens only on loopback.
const sparkPrelude = `import sys
from pyspark.sql import SparkSession

def start_spark(**settings):
    builder = SparkSession.builder.master("local[1]")
    defaults = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
    }
    for name, value in (defaults | settings).items():
        builder = builder.config(name, value)
    return builder.getOrCreate()

`

// RunSpark runs a PySpark script with args in sys.argv[1:], and returns its standard
// output. The script calls start_spark(**settings) for a local SparkSession in UTC.
// Its working directory is temporary, so paths must be absolute.
//
// Spark takes several seconds to start, so a test binary should call RunSpark
// once, and only under the build tag full.
func RunSpark(script string, args ...string) (string, error) {
	environment := filepath.Join(GetToolsDirectory(), "spark")
	python := filepath.Join(environment, "bin", "python")
	if _, err := os.Stat(python); err != nil {
		return "", errors.New("pyspark is not installed; make test-full installs it")
	}
	directory, err := os.MkdirTemp("", "millrace-spark-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(directory)
	cmd := exec.Command(python, append([]string{"-c", sparkPrelude + script}, args...)...)
	cmd.Dir = directory
	cmd.Env = []string{
		"PATH=" + filepath.Dir(python) + ":" + os.Getenv("PATH"),
		"HOME=" + directory,
		"JAVA_HOME=" + filepath.Join(environment, "lib", "jvm"),
		// The optimizing compiler costs a short run more than it saves.
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.io.tmpdir=" + directory,
		"PYSPARK_PYTHON=" + python,
		"SPARK_LOCAL_IP=127.0.0.1",
		"LC_ALL=C.UTF-8",
		"TZ=UTC",
	}
	out, err := RunCommand(cmd)
	return string(out), err
}
