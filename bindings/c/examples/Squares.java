import com.sun.jna.Callback;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.util.Arrays;
import java.util.Map;

/** Squares numbers in C--, through JNA. A size_t is a long here, so it needs a 64-bit machine. */
public class Squares {
    static final int CMM_INT = 2;
    static final int CMM_DOUBLE = 5;

    /** The part of cmm.h that this example uses. */
    public interface Cmm extends Library {
        interface Watcher extends Callback {
            int invoke(Pointer context, long finished, long microtasks);
        }

        String cmm_error_message(Pointer error);
        void cmm_error_free(Pointer error);
        Pointer cmm_compile(String source, PointerByReference program);
        void cmm_program_free(Pointer program);
        Pointer cmm_job_new(Pointer program, PointerByReference job);
        Pointer cmm_job_array(Pointer job, String name, int type, int[] values, long count);
        Pointer cmm_job_option(Pointer job, String name, String value);
        Pointer cmm_job_run(Pointer job, Watcher watcher, Pointer context, PointerByReference output);
        void cmm_job_free(Pointer job);
        long cmm_output_count(Pointer output);
        Pointer cmm_output_read(Pointer output, int type, double[] values, long capacity);
        void cmm_output_free(Pointer output);
    }

    static final Cmm CMM = Native.load("cmm", Cmm.class, Map.of(Library.OPTION_STRING_ENCODING, "UTF-8"));

    static void check(Pointer error) {
        if (error != null) {
            String message = CMM.cmm_error_message(error);
            CMM.cmm_error_free(error);
            throw new IllegalStateException(message);
        }
    }

    static double[] run(String source, int[] xs) {
        var program = new PointerByReference();
        var job = new PointerByReference();
        var output = new PointerByReference();
        try {
            check(CMM.cmm_compile(source, program));
            check(CMM.cmm_job_new(program.getValue(), job));
            check(CMM.cmm_job_array(job.getValue(), "xs", CMM_INT, xs, xs.length));
            check(CMM.cmm_job_option(job.getValue(), "range", "0.." + xs.length));
            Cmm.Watcher untilInterrupted = (context, finished, all) -> Thread.currentThread().isInterrupted() ? 1 : 0;
            check(CMM.cmm_job_run(job.getValue(), untilInterrupted, null, output));
            var values = new double[Math.toIntExact(CMM.cmm_output_count(output.getValue()))];
            check(CMM.cmm_output_read(output.getValue(), CMM_DOUBLE, values, values.length));
            return values;
        } finally {
            CMM.cmm_output_free(output.getValue());
            CMM.cmm_job_free(job.getValue());
            CMM.cmm_program_free(program.getValue());
        }
    }

    public static void main(String[] words) {
        int[] xs = Arrays.stream(words).mapToInt(Integer::parseInt).toArray();
        String source = ">>double[] xs; double x := xs[rangeLowerBound]; assert(x >= 0); <<x * x;";
        System.out.println(Arrays.toString(run(source, xs)));
    }
}
